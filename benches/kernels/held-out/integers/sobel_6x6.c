// kernel: type=uint8_t a=36 b=0 out=16
// The strength of edges in a tile of bytes.

#include <stdint.h>

void kernel(const uint8_t *restrict a, const uint8_t *restrict b, uint8_t *restrict out) {
  (void)b;
  for (int y = 0; y < 4; y++)
    for (int x = 0; x < 4; x++) {
      const uint8_t *p = a + 6 * y + x;
      int across = p[2] - p[0] + 2 * (p[8] - p[6]) + p[14] - p[12];
      int down = p[12] - p[0] + 2 * (p[13] - p[1]) + p[14] - p[2];
      int sum = (across < 0 ? -across : across) + (down < 0 ? -down : down);
      out[4 * y + x] = sum > 255 ? 255 : sum;
    }
}
