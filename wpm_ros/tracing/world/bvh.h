// Builds the eight-wide trees of types.py on the host. Warp compiles this, with no standard library.

namespace wpm {

typedef float Float4 __attribute__((ext_vector_type(4)));

constexpr int WIDTH = 8;
constexpr int BINS = 16;
// Deeper than this, ranges are halved instead of split by surface area, which bounds the stacks that traversal needs.
constexpr int SAH_DEPTH = 20;
constexpr float HUGE_FLOAT = 3e38f;

inline Float4 min4(Float4 a, Float4 b) { return a < b ? a : b; }
inline Float4 max4(Float4 a, Float4 b) { return a > b ? a : b; }

struct Box {
    Float4 low = HUGE_FLOAT, high = -HUGE_FLOAT;

    void grow(const Box& other) { low = min4(low, other.low), high = max4(high, other.high); }
    void grow(Float4 point) { low = min4(low, point), high = max4(high, point); }
    Float4 centre() const { return 0.5f * low + 0.5f * high; }
    float half_area() const {
        Float4 size = high - low;
        return size.x * size.y + size.y * size.z + size.z * size.x;
    }
};

// A Range is a run of items, with the box around them and the box around their centres.
struct Range {
    int first, count;
    Box bounds, centres;
};

// A Builder makes one tree. It permutes `boxes` and `order` together, so that each leaf is a run of them.
template <class Node> struct Builder {
    Box* boxes;
    int* order;
    Node* nodes;
    int leaf_size;
    int node_count = 0;

    Range measure(int first, int count) const {
        Range range{first, count};
        for (int i = first; i < first + count; ++i) range.bounds.grow(boxes[i]), range.centres.grow(boxes[i].centre());
        return range;
    }

    // Partitions at the plane of least surface-area cost, and returns how many items lie below it.
    int partition(const Range& range) {
        const int bin_count = range.count < 32 ? 4 + range.count / 4 : BINS;
        const Float4 extent = range.centres.high - range.centres.low;
        const Float4 scale = extent > 1e-30f ? (bin_count * 0.999f) / extent : Float4(0);
        auto bins_of = [&](int i) { return (boxes[i].centre() - range.centres.low) * scale; };
        Box bins[3][BINS];
        int counts[3][BINS] = {};
        for (int i = range.first; i < range.first + range.count; ++i) {
            const Float4 bin = bins_of(i);
            for (int axis = 0; axis < 3; ++axis) bins[axis][int(bin[axis])].grow(boxes[i]), ++counts[axis][int(bin[axis])];
        }

        float best_cost = HUGE_FLOAT;
        int best_axis = -1, best_plane = 0;
        for (int axis = 0; axis < 3; ++axis) {
            float cost_above[BINS];
            Box box;
            for (int plane = bin_count - 1, count = 0; plane > 0; --plane) {
                box.grow(bins[axis][plane]), count += counts[axis][plane];
                cost_above[plane] = box.half_area() * count;
            }
            box = Box();
            for (int plane = 1, count = 0; plane < bin_count; ++plane) {
                box.grow(bins[axis][plane - 1]), count += counts[axis][plane - 1];
                const float cost = box.half_area() * count + cost_above[plane];
                if (count > 0 && count < range.count && cost < best_cost) best_cost = cost, best_axis = axis, best_plane = plane;
            }
        }
        if (best_axis < 0) return range.count / 2;

        int below = range.first;
        for (int above = range.first + range.count; below < above;) {
            if (int(bins_of(below)[best_axis]) < best_plane) {
                ++below;
            } else {
                --above;
                const Box box = boxes[below];
                const int item = order[below];
                boxes[below] = boxes[above], order[below] = order[above];
                boxes[above] = box, order[above] = item;
            }
        }
        return below - range.first;
    }

    // Returns the widest of the parts that hold more than `size` items, or -1.
    static int widest(const Range* parts, int count, int size) {
        int best = -1;
        for (int i = 0; i < count; ++i)
            if (parts[i].count > size && (best < 0 || parts[i].bounds.half_area() > parts[best].bounds.half_area())) best = i;
        return best;
    }

    // Returns the part with the most items, if that is more than `size`, or else -1.
    static int fullest(const Range* parts, int count, int size) {
        int best = -1;
        for (int i = 0; i < count; ++i)
            if (parts[i].count > size && (best < 0 || parts[i].count > parts[best].count)) best = i;
        return best;
    }

    // Builds the subtree over a range, and returns its root.
    int build(const Range& range, int depth) {
        Range parts[WIDTH] = {range};
        int count = range.count > 0;
        const bool by_area = depth < SAH_DEPTH;
        while (count < WIDTH) {
            int chosen = by_area ? widest(parts, count, leaf_size) : fullest(parts, count, leaf_size);
            // Spare slots cost nothing to test, so they take smaller leaves.
            if (chosen < 0) chosen = widest(parts, count, 2);
            if (chosen < 0) break;
            const Range whole = parts[chosen];
            const int below = by_area ? partition(whole) : whole.count / 2;
            parts[chosen] = measure(whole.first, below);
            parts[count++] = measure(whole.first + below, whole.count - below);
        }
        const int node = node_count++;
        for (int slot = 0; slot < WIDTH; ++slot) {
            const Range& part = parts[slot];
            nodes[node].children[slot] = slot >= count             ? 0
                                         : part.count <= leaf_size ? ~(part.first * 4 + part.count - 1)
                                                                   : build(part, depth + 1);
        }
        return node;
    }
};

// Builds a tree's links, but not its bounds, and returns the number of nodes.
template <class Node> int build_tree(Box* boxes, int* order, int count, int leaf_size, Node* nodes) {
    Builder<Node> builder{boxes, order, nodes, leaf_size};
    builder.build(builder.measure(0, count), 0);
    return builder.node_count;
}

// Sets the bounds of a built tree from its items' boxes, which are in tree order. `far_margin` is the share of its
// coordinates by which a leaf far from the origin is padded.
template <class Node> void fit_tree(const Box* boxes, Node* nodes, int node_count, float far_margin) {
    for (int node = node_count - 1; node >= 0; --node) {
        for (int slot = 0; slot < WIDTH; ++slot) {
            const int child = nodes[node].children[slot];
            Box box;
            if (child < 0) {
                for (int i = 0; i <= (~child & 3); ++i) box.grow(boxes[(~child >> 2) + i]);
                // Room for the rounding and the edge tolerance of the triangle test.
                const Float4 reach = max4(max4(-box.low, box.high), 1e-20f);
                const Float4 margin = min4(4e-6f * reach, 1e-3f + far_margin * reach);
                box.low -= margin, box.high += margin;
            } else if (child > 0) {
                const auto& bounds = nodes[child].bounds.data;
                for (int i = 0; i < WIDTH; ++i)
                    box.grow(Box{{bounds[0][i], bounds[1][i], bounds[2][i], 0}, {bounds[3][i], bounds[4][i], bounds[5][i], 0}});
            }
            auto& bounds = nodes[node].bounds.data;
            for (int axis = 0; axis < 3; ++axis) bounds[axis][slot] = box.low[axis], bounds[axis + 3][slot] = box.high[axis];
        }
    }
}

}  // namespace wpm
