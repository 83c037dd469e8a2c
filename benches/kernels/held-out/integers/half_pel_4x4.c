// kernel: type=uint8_t a=36 b=0 out=16
// A six-tap interpolation along the rows of a block, with saturation.

#include <stdint.h>

void kernel(const uint8_t *restrict a, const uint8_t *restrict b, uint8_t *restrict out) {
  (void)b;
  for (int y = 0; y < 4; y++)
    for (int x = 0; x < 4; x++) {
      const uint8_t *p = a + 9 * y + x;
      int sum = (p[0] - 5 * p[1] + 20 * p[2] + 20 * p[3] - 5 * p[4] + p[5] + 16) >> 5;
      out[4 * y + x] = sum < 0 ? 0 : sum > 255 ? 255 : sum;
    }
}
