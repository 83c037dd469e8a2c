#include "lz4frame.h"
#include "sample.h"

int main(int count, char **arguments) {
    fill(count);
    for (int level = count - 3; level <= 12; level++) {
        LZ4F_preferences_t wishes = {.compressionLevel = level};
        wishes.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled;
        wishes.frameInfo.blockMode = level & 1;
        size_t size = LZ4F_compressFrame(packed, sizeof packed, plain, SIZE, &wishes), back = SIZE;
        LZ4F_dctx *context;
        CHECK(!LZ4F_isError(size) && !LZ4F_createDecompressionContext(&context, LZ4F_VERSION));
        CHECK(LZ4F_decompress(context, unpacked, &back, packed, &size, NULL) == 0);
        LZ4F_freeDecompressionContext(context);
        round_trip(size, back);
    }
}
