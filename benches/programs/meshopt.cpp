// Optimizes, simplifies, encodes and decodes a bumpy grid of triangles.
#include <cstdio>
#include <vector>

#include "meshoptimizer.h"

struct Vertex {
    float x, y, z;
    bool operator==(const Vertex &other) const = default;
};

template <typename T> static void digest(const char *name, const std::vector<T> &items) {
    unsigned sum = 0;
    for (T item : items)
        sum = sum * 31 + item;
    std::printf("%s %zu %x\n", name, items.size(), sum);
}

int main(int count, char **) {
    const unsigned side = 39 + count;
    std::vector<Vertex> vertices;
    std::vector<unsigned> indices;
    for (unsigned at = 0; at < side * side; at++) {
        vertices.push_back({float(at % side), float(at / side), float(at * at % 7) / 8});
        if (at % side + 1 < side && at / side + 1 < side)
            indices.insert(indices.end(), {at, at + 1, at + side, at + 1, at + side + 1, at + side});
    }
    const size_t points = vertices.size(), corners = indices.size(), stride = sizeof(Vertex);
    unsigned *mesh = indices.data();
    meshopt_optimizeVertexCache(mesh, mesh, corners, points);
    meshopt_optimizeOverdraw(mesh, mesh, corners, &vertices[0].x, points, stride, 1.05f);
    meshopt_optimizeVertexFetch(vertices.data(), mesh, corners, vertices.data(), points, stride);
    digest("optimized", indices);

    std::vector<unsigned> fewer(corners);
    fewer.resize(meshopt_simplify(fewer.data(), mesh, corners, &vertices[0].x, points, stride,
                                  corners / 4, 0.1f, 0, nullptr));
    digest("simplified", fewer);

    std::vector<unsigned char> bytes(meshopt_encodeIndexBufferBound(corners, points));
    bytes.resize(meshopt_encodeIndexBuffer(bytes.data(), bytes.size(), mesh, corners));
    digest("indices", bytes);
    if (meshopt_decodeIndexBuffer(mesh, corners, sizeof *mesh, bytes.data(), bytes.size()))
        return 1;
    digest("decoded", indices);

    bytes.resize(meshopt_encodeVertexBufferBound(points, stride));
    bytes.resize(
        meshopt_encodeVertexBuffer(bytes.data(), bytes.size(), vertices.data(), points, stride));
    digest("vertices", bytes);
    std::vector<Vertex> back(points);
    return meshopt_decodeVertexBuffer(back.data(), points, stride, bytes.data(), bytes.size()) ||
           back != vertices;
}
