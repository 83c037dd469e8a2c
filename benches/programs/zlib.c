#include "sample.h"
#include "zlib.h"

int main(int count, char **arguments) {
    fill(count);
    for (int level = count - 1; level <= 9; level++) {
        uLongf size = sizeof packed, back = SIZE;
        CHECK(compress2((Bytef *)packed, &size, (Bytef *)plain, SIZE, level) == Z_OK);
        CHECK(uncompress((Bytef *)unpacked, &back, (Bytef *)packed, size) == Z_OK);
        round_trip(size, back);
        packed[size / 2] ^= 1;
        CHECK(uncompress((Bytef *)unpacked, &back, (Bytef *)packed, size) != Z_OK);
    }
}
