#include "bzlib.h"
#include "sample.h"

void bz_internal_error(int code) { exit(code); }

int main(int count, char **arguments) {
    fill(count);
    for (int blocks = count; blocks <= 4; blocks++) {
        /* Text that repeats this much takes the fallback sort. */
        if (blocks == 4)
            memset(plain, 'a', SIZE / 2), memcpy(plain + 3 * SIZE / 4, plain + SIZE / 2, SIZE / 4);
        unsigned size = sizeof packed, back = SIZE;
        CHECK(BZ2_bzBuffToBuffCompress(packed, &size, plain, SIZE, blocks, 0, 0) == BZ_OK);
        CHECK(BZ2_bzBuffToBuffDecompress(unpacked, &back, packed, size, blocks % 2, 0) == BZ_OK);
        round_trip(size, back);
        packed[size / 2] ^= 1;
        CHECK(BZ2_bzBuffToBuffDecompress(unpacked, &back, packed, size, 0, 0) != BZ_OK);
    }
}
