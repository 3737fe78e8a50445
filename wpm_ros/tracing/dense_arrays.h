// Cheaper indexing and loops, for the CPU build of every kernel. Warp's arrays allow negative indices and any stride,
// which our kernels never use: the last axis of each of their arrays is dense.

namespace wp {

template <class T, class... Indices> inline T* dense_address(const array_t<T>& array, Indices... indices) {
    constexpr int last = sizeof...(indices) - 1;
    const long places[] = {indices...};
    char* row = (char*)array.data;
    for (int axis = 0; axis < last; ++axis) row += places[axis] * array.strides[axis];
    return (T*)row + places[last];
}

template <class T> inline void dense_store(const array_t<T>& array, int i, T value) { *dense_address(array, i) = value; }

template <class T> inline void dense_store(const array_t<T>& array, int i, int j, T value) {
    *dense_address(array, i, j) = value;
}

template <class T> inline void dense_store(const array_t<T>& array, int i, int j, int k, T value) {
    *dense_address(array, i, j, k) = value;
}

// Warp returns a range in two packed registers, which hides its constant step from the optimiser.
struct plain_range : range_t {
    plain_range(int first, int stop, int stride = 1) { start = i = first, end = stop, step = stride; }
    plain_range(int stop) : plain_range(0, stop) {}
};

}  // namespace wp

#define address(...) dense_address(__VA_ARGS__)
#define array_store(...) dense_store(__VA_ARGS__)
#define range(...) plain_range(__VA_ARGS__)
