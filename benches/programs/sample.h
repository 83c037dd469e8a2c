/* Text to compress, and a check of its way there and back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : exit(1))

enum { SIZE = 200000 };
static char plain[SIZE], packed[2 * SIZE], unpacked[SIZE];

/* Random letters, with stretches copied from before. */
static void fill(unsigned state) {
    for (int at = 0; at < SIZE;) {
        state = state * 1664525 + 1013904223;
        int back = state >> 20, length = state >> 12 & 31;
        plain[at++] = 'a' + (state >> 24) % 26;
        for (; back > 0 && back <= at && length > 8 && at < SIZE; length--, at++)
            plain[at] = plain[at - back];
    }
}

static void round_trip(size_t packed_size, size_t unpacked_size) {
    CHECK(unpacked_size == SIZE && !memcmp(plain, unpacked, SIZE));
    unsigned digest = 0;
    for (size_t at = 0; at < packed_size; at++)
        digest = digest * 31 + (unsigned char)packed[at];
    printf("%zu %x\n", packed_size, digest);
    memset(unpacked, 0, SIZE);
}
