// The CPU's intersect stage: sixteen rays at a time, over the arrays of types.py.
// Warp compiles this for the processor that it runs on, with no standard library.
//
// A packet tests a node's eight children at once against the beam that encloses its rays, then each
// child that is left against each ray. Rays that part from the rest go on alone.

namespace wpm {

constexpr int LANES = 16;
constexpr int STACK_SIZE = 256;
// A subtree that no more rays than this reach is cheaper to walk a ray at a time.
constexpr int FEW_RAYS = 2;
constexpr float FAR_AWAY = 1e30f;
// Boxes reach a little farther than they are, so that rounding loses no triangle.
constexpr float BOX_SLACK = 1.000001f;
// Triangles overlap by this share of their size, which closes the seams between abutting instances.
constexpr float EDGE_SLACK = 1e-6f;
// A ray that slopes less than this to a triangle lies in its plane, to within rounding, and passes it by. Seen so
// nearly edge-on, the triangle is narrower than the overlap of its neighbours, so this opens no gap.
constexpr float EDGE_ON_SLOPE = 4e-7f;

typedef float Floats __attribute__((ext_vector_type(LANES)));
typedef int Ints __attribute__((ext_vector_type(LANES)));
typedef float Float8 __attribute__((ext_vector_type(8), aligned(4)));
typedef float Float4 __attribute__((ext_vector_type(4), aligned(4)));
typedef unsigned Mask;

#define WPM_INLINE inline __attribute__((always_inline))

template <class T> WPM_INLINE T lesser(T a, T b) { return a < b ? a : b; }
template <class T> WPM_INLINE T greater(T a, T b) { return a > b ? a : b; }
template <class T> WPM_INLINE T magnitude(T a) { return __builtin_elementwise_abs(a); }
template <class T> WPM_INLINE T clamped(T a, float low, float high) { return lesser(greater(a, T(low)), T(high)); }
template <class T> WPM_INLINE T reciprocal(T a) { return 1.0f / (magnitude(a) < 1e-20f ? T(1e-20f) : a); }

// Module options forbid fusing elsewhere, so that the edge functions below stay exactly antisymmetric.
template <class T> WPM_INLINE T multiply_add(T a, T b, T c) {
#pragma clang fp contract(on)
    return a * b + c;
}

template <int N, class Flags> WPM_INLINE Mask mask_of(Flags flags) {
    typedef bool Bits __attribute__((ext_vector_type(N)));
    const Bits bits = __builtin_convertvector(flags, Bits);
    if constexpr (N == 8) return __builtin_bit_cast(unsigned char, bits);
    else return __builtin_bit_cast(unsigned short, bits);
}

WPM_INLINE Ints flags_of(Mask mask) {
    const Ints bits = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    return (Ints(int(mask)) & bits) != 0;
}

WPM_INLINE float smallest(Floats values) {
    const auto eight = lesser(values.lo, values.hi);
    const auto four = lesser(eight.lo, eight.hi);
    const auto two = lesser(four.lo, four.hi);
    return lesser(two.x, two.y);
}

WPM_INLINE float smallest(Floats values, Ints active) { return smallest(active ? values : Floats(FAR_AWAY)); }
WPM_INLINE float largest(Floats values, Ints active) { return -smallest(-values, active); }

template <class Visit> WPM_INLINE void for_each_bit(Mask mask, Visit visit) {
    for (; mask; mask &= mask - 1) visit(__builtin_ctz(mask));
}

// A Line is one ray if T is float, and a packet of rays if T is Floats.
template <class T> struct Line {
    T origin[3], direction[3];
};

WPM_INLINE Line<float> lane_of(const Line<Floats>& rays, int lane) {
    Line<float> ray;
    for (int axis = 0; axis < 3; ++axis) ray.origin[axis] = rays.origin[axis][lane], ray.direction[axis] = rays.direction[axis][lane];
    return ray;
}

// A Stack holds the children that are still to be visited, with the nearest on top.
struct Stack {
    struct Entry {
        int item;
        float distance;
    } entries[STACK_SIZE];
    int size = 0;

    template <class Item> WPM_INLINE void push(Mask slots, const Float8& distances, Item item_of) {
        const int bottom = size;
        for_each_bit(slots, [&](int slot) {
            const Entry entry{item_of(slot), distances[slot]};
            int place = size++;
            for (; place > bottom && entries[place - 1].distance < entry.distance; --place) entries[place] = entries[place - 1];
            entries[place] = entry;
        });
    }
};

template <class Node> WPM_INLINE Float8 planes(const Node& node, int row) { return *(const Float8*)node.bounds.data[row]; }

// Calls visit(first item, item count) for each leaf under `child` that one ray reaches before `far`.
template <class Node, class Visit>
WPM_INLINE void walk(const Node* nodes, int child, const Line<float>& ray, float near, const float& far, Visit visit) {
    float inverse[3];
    int entering[3];
    for (int axis = 0; axis < 3; ++axis) {
        inverse[axis] = reciprocal(ray.direction[axis]);
        entering[axis] = inverse[axis] < 0 ? 3 : 0;
    }
    Stack stack;
    while (true) {
        if (child < 0) {
            visit(~child >> 2, (~child & 3) + 1);
        } else {
            const Node& node = nodes[child];
            Float8 enter = near, leave = far;
            for (int axis = 0; axis < 3; ++axis) {
                enter = greater((planes(node, axis + entering[axis]) - ray.origin[axis]) * inverse[axis], enter);
                leave = lesser((planes(node, axis + 3 - entering[axis]) - ray.origin[axis]) * inverse[axis], leave);
            }
            const Mask slots = mask_of<8>(enter <= leave * BOX_SLACK);
            if (slots && !(slots & (slots - 1))) {
                child = node.children[__builtin_ctz(slots)];
                continue;
            }
            stack.push(slots, enter, [&](int slot) { return node.children[slot]; });
        }
        do {
            if (!stack.size) return;
            child = stack.entries[--stack.size].item;
        } while (stack.entries[stack.size].distance > far * BOX_SLACK);
    }
}

// A Beam encloses a packet's rays: it holds the intervals of their origins and directions, as two planes an axis.
struct Beam {
    int row[3];
    float enter_origin[3], enter_inverse[3], other_origin[3], other_inverse[3];
    // This is +infinity on an axis along which the rays go both ways, and -infinity otherwise. In the first case
    // the beam has no plane to leave by, and the other plane is a second one to enter by.
    float both_ways[3];
    // The axis that all rays advance along best, or -1 if they are too unlike to share one.
    int major_axis = -1;

    WPM_INLINE Beam(const Line<Floats>& rays, Ints active) {
        float slowest = 0, fastest = 0;
        for (int axis = 0; axis < 3; ++axis) {
            const float low = smallest(rays.direction[axis], active), high = largest(rays.direction[axis], active);
            const float first = smallest(rays.origin[axis], active), last = largest(rays.origin[axis], active);
            const float high_inverse = 1.0f / (magnitude(high) < 1e-20f ? 1e-20f : high);
            const float low_inverse = 1.0f / (magnitude(low) < 1e-20f ? -1e-20f : low);
            const bool backward = high_inverse < 0;
            row[axis] = backward ? 3 : 0;
            enter_origin[axis] = backward ? first : last, enter_inverse[axis] = backward ? low_inverse : high_inverse;
            other_origin[axis] = backward ? last : first, other_inverse[axis] = backward ? high_inverse : low_inverse;
            both_ways[axis] = !backward && low_inverse < 0 ? __builtin_inff() : -__builtin_inff();
            if (greater(low, -high) > slowest) slowest = greater(low, -high), major_axis = axis;
            fastest = greater(fastest, greater(high, -low));
        }
        if (slowest < 0.25f * fastest) major_axis = -1;
    }

    template <class Node> WPM_INLINE Mask reaches(const Node& node, float far, Float8& enter) const {
        Float8 leave = far;
        enter = 0;
        for (int axis = 0; axis < 3; ++axis) {
            const Float8 other = (planes(node, axis + 3 - row[axis]) - other_origin[axis]) * other_inverse[axis];
            enter = greater((planes(node, axis + row[axis]) - enter_origin[axis]) * enter_inverse[axis], enter);
            enter = greater(lesser(other, Float8(both_ways[axis])), enter);
            leave = lesser(greater(other, Float8(both_ways[axis])), leave);
        }
        return mask_of<8>(enter <= leave * BOX_SLACK);
    }
};

// Calls visit(first item, item count, rays) for each leaf that a packet reaches, and alone(child, lane) for the
// subtrees that few of its rays do.
template <class Node, class Visit, class Alone>
WPM_INLINE void walk(const Node* nodes, const Line<Floats>& rays, const Beam& beam, Ints active, Floats near,
                     const Floats& far, Visit visit, Alone alone) {
    Floats inverse[3];
    for (int axis = 0; axis < 3; ++axis) inverse[axis] = reciprocal(rays.direction[axis]);
    near = active ? near : Floats(__builtin_inff());
    float farthest = largest(far, active);
    Stack stack;
    auto open = [&](int node) {
        Float8 enter;
        const Mask slots = beam.reaches(nodes[node], farthest, enter);
        stack.push(slots, enter, [&](int slot) { return node * 8 + slot; });
    };
    for (open(0); stack.size;) {
        const auto entry = stack.entries[--stack.size];
        if (entry.distance > farthest * BOX_SLACK) continue;
        const Node& node = nodes[entry.item >> 3];
        const int slot = entry.item & 7, child = node.children[slot];
        Floats enter = near, leave = far;
        for (int axis = 0; axis < 3; ++axis) {
            const Floats low = (node.bounds.data[axis][slot] - rays.origin[axis]) * inverse[axis];
            const Floats high = (node.bounds.data[axis + 3][slot] - rays.origin[axis]) * inverse[axis];
            enter = greater(lesser(low, high), enter), leave = lesser(greater(low, high), leave);
        }
        const Mask reached = mask_of<LANES>(enter <= leave * BOX_SLACK);
        if (!reached) continue;
        if (__builtin_popcount(reached) <= FEW_RAYS) {
            for_each_bit(reached, [&](int lane) { alone(child, lane); });
        } else if (child < 0) {
            visit(~child >> 2, (~child & 3) + 1, reached);
        } else {
            open(child);
            continue;
        }
        farthest = largest(far, active);
    }
}

// These are rays sheared to run along z, so that a triangle test is two-dimensional (Woop, Benthin and Wald, 2013).
// Every triangle projects a shared corner to the same point, which is why no ray slips between them.
template <class T> struct Sheared {
    int axes[3];
    T origin[3], direction[3], slope_x, slope_y, inverse_z;

    WPM_INLINE Sheared(const Line<T>& ray, int z) : axes{z == 2 ? 0 : z + 1, z == 0 ? 2 : z - 1, z} {
        for (int i = 0; i < 3; ++i) origin[i] = ray.origin[axes[i]], direction[i] = ray.direction[axes[i]];
        inverse_z = 1.0f / direction[2];
        slope_x = -direction[0] * inverse_z, slope_y = -direction[1] * inverse_z;
    }

    // Returns the distance to the triangle's plane, kept within the triangle's depth in case the ray grazes it.
    // It is infinity for a ray that lies in that plane. The normal may have any length.
    WPM_INLINE T distance(const T (&to_corner)[3], const T (&normal)[3], T z1, T z2) const {
        const T height = multiply_add(normal[0], to_corner[0], multiply_add(normal[1], to_corner[1], normal[2] * to_corner[2]));
        const T descent = multiply_add(normal[0], direction[0], multiply_add(normal[1], direction[1], normal[2] * direction[2]));
        const T t0 = to_corner[2] * inverse_z, t1 = z1 * inverse_z, t2 = z2 * inverse_z;
        const T within = lesser(greater(height / descent, lesser(t0, lesser(t1, t2))), greater(t0, greater(t1, t2)));
        const T normal_size = greater(magnitude(normal[0]), greater(magnitude(normal[1]), magnitude(normal[2])));
        return magnitude(descent * inverse_z) < EDGE_ON_SLOPE * normal_size ? T(__builtin_inff()) : within;
    }
};

// Says whether a ray passes inside a triangle, from its three edge functions.
template <class T> WPM_INLINE auto within_edges(T u, T v, T w) {
    const T area = u + v + w, slack = magnitude(area) * EDGE_SLACK;
    return (area != 0) & ((lesser(u, lesser(v, w)) >= -slack) | (greater(u, greater(v, w)) <= slack));
}

template <class T> WPM_INLINE void normal_of(const T (&corners)[3][3], T (&normal)[3]) {
    for (int i = 0; i < 3; ++i) {
        const int j = (i + 1) % 3, k = (i + 2) % 3;
        normal[i] = (corners[j][1] - corners[j][0]) * (corners[k][2] - corners[k][0])
                    - (corners[k][1] - corners[k][0]) * (corners[j][2] - corners[j][0]);
    }
}

// Returns the distance to a triangle, or infinity. With `Morphs` the triangle is `share` of the way to `next`.
template <bool Morphs>
WPM_INLINE float hit_triangle(const Sheared<float>& ray, const Float4* triangle, const Float4* next, float share) {
    Float4 offsets[3];
    float corners[3][3], normal[3];
    for (int i = 0; i < 3; ++i) {
        Float4 row = triangle[ray.axes[i]];
        if (Morphs) row = multiply_add(Float4(share), next[ray.axes[i]] - row, row);
        offsets[i] = row - ray.origin[i], normal[i] = row.w;
        for (int corner = 0; corner < 3; ++corner) corners[i][corner] = row[corner];
    }
    const Float4 x = multiply_add(Float4(ray.slope_x), offsets[2], offsets[0]);
    const Float4 y = multiply_add(Float4(ray.slope_y), offsets[2], offsets[1]);
    const Float4 edges = x * y.yzxw - y * x.yzxw;
    if (!within_edges(edges.x, edges.y, edges.z)) return __builtin_inff();
    if (Morphs) normal_of(corners, normal);
    return ray.distance({offsets[0].x, offsets[1].x, offsets[2].x}, normal, offsets[2].y, offsets[2].z);
}

// Sets each ray's distance to a triangle, or infinity. Returns false, and sets nothing, if every ray misses it.
template <bool Morphs>
WPM_INLINE bool hit_triangle(const Sheared<Floats>& rays, const Float4* triangle, const Float4* next, Floats share, Floats& distance) {
    Floats corners[3][3], normal[3], x[3], y[3], z[3];
    for (int i = 0; i < 3; ++i) {
        const float *row = (const float*)&triangle[rays.axes[i]], *next_row = (const float*)&next[rays.axes[i]];
        for (int corner = 0; corner < 3; ++corner)
            corners[i][corner] = Morphs ? multiply_add(share, Floats(next_row[corner] - row[corner]), Floats(row[corner])) : Floats(row[corner]);
    }
    for (int corner = 0; corner < 3; ++corner) {
        z[corner] = corners[2][corner] - rays.origin[2];
        x[corner] = multiply_add(rays.slope_x, z[corner], corners[0][corner] - rays.origin[0]);
        y[corner] = multiply_add(rays.slope_y, z[corner], corners[1][corner] - rays.origin[1]);
    }
    const Ints inside = within_edges(x[0] * y[1] - y[0] * x[1], x[1] * y[2] - y[1] * x[2], x[2] * y[0] - y[2] * x[0]);
    if (!mask_of<LANES>(inside)) return false;
    if (Morphs) normal_of(corners, normal);
    else for (int i = 0; i < 3; ++i) normal[i] = triangle[rays.axes[i]].w;
    distance = rays.distance({corners[0][0] - rays.origin[0], corners[1][0] - rays.origin[1], z[0]}, normal, z[1], z[2]);
    distance = inside ? distance : Floats(__builtin_inff());
    return true;
}

// Takes rays into a mesh's frame at `time`, which lies between `key` and `next`. A null `next` holds the key.
// `origin` is the world position that the rays are relative to.
template <class T, class Key>
WPM_INLINE Line<T> into_mesh(const Line<T>& ray, const double* origin, const Key& key, const Key* next, T time) {
    const T share = next ? clamped((time - key.time) * key.rate, 0, 1) : T(0);
    auto blend = [&](auto entry) { return next ? multiply_add(share, T(entry(*next) - entry(key)), T(entry(key))) : T(entry(key)); };
    Line<T> local{};
    for (int j = 0; j < 3; ++j) {
        const T offset = ray.origin[j] - blend([&](const Key& k) { return float(k.position[j] - origin[j]); });
        for (int i = 0; i < 3; ++i) {
            const T entry = blend([&](const Key& k) { return k.inverse.data[i][j]; });
            local.origin[i] = multiply_add(entry, offset, local.origin[i]);
            local.direction[i] = multiply_add(entry, ray.direction[j], local.direction[i]);
        }
    }
    return local;
}

// Returns the last key at or before `time`, or else the first.
template <class Key> WPM_INLINE int key_at(const Key* keys, int count, float time) {
    int low = 0;
    while (count > 1) {
        const int half = count / 2;
        low += keys[low + half].time <= time ? half : 0;
        count -= half;
    }
    return low;
}

// A Packet is sixteen rays and their nearest hits so far. Its methods named `alone` trace one lane, and those named
// `together` trace every active lane at once.
template <class View> struct Packet {
    const View& view;
    const unsigned char* hidden;
    Line<Floats> rays;
    Floats near, far, time;
    Ints placement_hit = -1, triangle_hit = 0;

    const double* origin() const { return view.origin.data->position.c; }

    // Returns rays in the coordinates of the trees over the placements.
    template <class T> WPM_INLINE Line<T> in_top_nodes(Line<T> line) const {
        for (int axis = 0; axis < 3; ++axis) line.origin[axis] += view.origin.data->in_top_nodes[axis];
        return line;
    }

    const Float4* triangles(int first) const { return (const Float4*)view.triangles.data + 3 * size_t(first); }

    // Traces one ray, given in the mesh's frame, against the part of a placed mesh that is under `child`.
    template <bool Morphs> void mesh_alone(int placed, int child, int lane, const Line<float>& ray, int major_axis) {
        const auto& placement = view.placements.data[placed];
        const Sheared<float> sheared(ray, major_axis);
        const float share = clamped((time[lane] - placement.morph_start) * placement.morph_rate, 0, 1), start = near[lane];
        const Float4 *shape = triangles(placement.first_triangle), *next = triangles(placement.first_next_triangle);
        float nearest = far[lane];
        int found = -1;
        walk(view.nodes.data + placement.root, child, ray, start, nearest, [&](int first, int count) {
            for (int i = first; i < first + count; ++i) {
                const float distance = hit_triangle<Morphs>(sheared, shape + 3 * size_t(i), next + 3 * size_t(i), share);
                if (distance >= start && distance < nearest) nearest = distance, found = i;
            }
        });
        if (found >= 0) far[lane] = nearest, triangle_hit[lane] = found, placement_hit[lane] = placed;
    }

    void placement_alone(int placed, int lane) {
        const auto& placement = view.placements.data[placed];
        const float now = time[lane];
        if ((hidden && hidden[placement.instance]) || now < placement.start || now >= placement.end) return;
        const auto* keys = view.keys.data + placement.first_key;
        const int key = key_at(keys, placement.key_count, now);
        const auto* next = key + 1 < placement.key_count ? keys + key + 1 : nullptr;
        const Line<float> ray = next ? into_mesh(lane_of(rays, lane), origin(), keys[key], next, now)
                                     : into_mesh(lane_of(rays, lane), origin(), keys[key], decltype(next)(nullptr), now);
        const float x = magnitude(ray.direction[0]), y = magnitude(ray.direction[1]), z = magnitude(ray.direction[2]);
        const int major_axis = x >= y && x >= z ? 0 : y >= z ? 1 : 2;
        if (x + y + z == 0) return;
        if (placement.morph_rate > 0) mesh_alone<true>(placed, 0, lane, ray, major_axis);
        else mesh_alone<false>(placed, 0, lane, ray, major_axis);
    }

    template <bool Morphs> void mesh_together(int placed, const Line<Floats>& local, const Beam& beam, Ints active) {
        const auto& placement = view.placements.data[placed];
        const Sheared<Floats> sheared(local, beam.major_axis);
        const Floats share = clamped((time - placement.morph_start) * placement.morph_rate, 0, 1);
        const Floats start = active ? near : Floats(__builtin_inff());
        const Float4 *shape = triangles(placement.first_triangle), *next = triangles(placement.first_next_triangle);
        auto visit = [&](int first, int count, Mask) {
            for (int i = first; i < first + count; ++i) {
                Floats distance;
                if (!hit_triangle<Morphs>(sheared, shape + 3 * size_t(i), next + 3 * size_t(i), share, distance)) continue;
                const Ints nearer = (distance >= start) & (distance < far);
                far = nearer ? distance : far;
                triangle_hit = nearer ? Ints(i) : triangle_hit, placement_hit = nearer ? Ints(placed) : placement_hit;
            }
        };
        auto alone = [&](int child, int lane) {
            if (child < 0) visit(~child >> 2, (~child & 3) + 1, 0);
            else mesh_alone<Morphs>(placed, child, lane, lane_of(local, lane), beam.major_axis);
        };
        walk(view.nodes.data + placement.root, local, beam, active, start, far, visit, alone);
    }

    void placement_together(int placed, Mask reached) {
        const auto& placement = view.placements.data[placed];
        if (hidden && hidden[placement.instance]) return;
        const Ints active = flags_of(reached) & (time >= placement.start) & (time < placement.end);
        reached = mask_of<LANES>(active);
        if (!reached) return;

        const auto* keys = view.keys.data + placement.first_key;
        const int last = placement.key_count - 1;
        Line<Floats> local;
        if (last == 0) {
            local = into_mesh(rays, origin(), keys[0], decltype(keys)(nullptr), time);
        } else {
            int key = key_at(keys, last + 1, smallest(time, active));
            local = into_mesh(rays, origin(), keys[key], keys + lesser(key + 1, last), time);
            for (const float latest = largest(time, active); key < last && keys[key + 1].time <= latest;) {
                ++key;
                const Line<Floats> later = into_mesh(rays, origin(), keys[key], keys + lesser(key + 1, last), time);
                const Ints is_later = time >= keys[key].time;
                for (int axis = 0; axis < 3; ++axis) {
                    local.origin[axis] = is_later ? later.origin[axis] : local.origin[axis];
                    local.direction[axis] = is_later ? later.direction[axis] : local.direction[axis];
                }
            }
        }

        const Beam beam(local, active);
        if (beam.major_axis < 0) for_each_bit(reached, [&](int lane) { placement_alone(placed, lane); });
        else if (placement.morph_rate > 0) mesh_together<true>(placed, local, beam, active);
        else mesh_together<false>(placed, local, beam, active);
    }

    void tree_alone(int root, int first_placement, int child, int lane) {
        float nearest = far[lane];
        walk(view.top_nodes.data + root, child, in_top_nodes(lane_of(rays, lane)), near[lane], nearest, [&](int placed, int) {
            placement_alone(first_placement + placed, lane);
            nearest = far[lane];
        });
    }

    void trace() {
        const Ints active = far > near;
        const Mask live = mask_of<LANES>(active);
        if (!live) return;
        const Line<Floats> top_rays = in_top_nodes(rays);
        const Beam beam(top_rays, active);
        for (int tree = 0; tree < (view.moving_root ? 2 : 1); ++tree) {
            const int root = tree * view.moving_root, first_placement = tree * view.first_moving_placement;
            auto alone = [&](int child, int lane) { tree_alone(root, first_placement, child, lane); };
            auto visit = [&](int placed, int, Mask reached) { placement_together(first_placement + placed, reached); };
            if (beam.major_axis < 0) for_each_bit(live, [&](int lane) { alone(0, lane); });
            else walk(view.top_nodes.data + root, top_rays, beam, active, near, far, visit, alone);
        }
    }
};

// Finds the nearest hit of each ray. `hidden` is null, or has a flag for each instance to skip.
template <class View, class Ray, class Hit>
void intersect(const View& view, const unsigned char* hidden, const Ray* rays, Hit* hits, int count) {
    for (int first = 0; first < count; first += LANES) {
        const int size = lesser(LANES, count - first);
        alignas(64) float fields[9][LANES];
        for (int lane = 0; lane < LANES; ++lane) {
            const Ray& ray = rays[first + lesser(lane, size - 1)];
            for (int axis = 0; axis < 3; ++axis) fields[axis][lane] = ray.origin[axis], fields[3 + axis][lane] = ray.direction[axis];
            fields[6][lane] = ray.near, fields[7][lane] = ray.far, fields[8][lane] = ray.time;
        }
        const Floats* columns = (const Floats*)fields;
        Packet<View> packet{view, hidden, {{columns[0], columns[1], columns[2]}, {columns[3], columns[4], columns[5]}},
                            columns[6], lesser(columns[7], Floats(FAR_AWAY)), columns[8]};
        packet.trace();
        for (int lane = 0; lane < size; ++lane) {
            Hit& hit = hits[first + lane];
            hit.distance = packet.far[lane], hit.placement = packet.placement_hit[lane], hit.triangle = packet.triangle_hit[lane];
        }
    }
}

}  // namespace wpm
