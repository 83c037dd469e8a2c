// kernel: type=int16_t a=16 b=16 out=16
// A product of fixed-point 4x4 matrices.

#include <stdint.h>

void kernel(const int16_t *restrict a, const int16_t *restrict b, int16_t *restrict out) {
  for (int r = 0; r < 4; r++)
    for (int c = 0; c < 4; c++) {
      uint32_t sum = 1 << 11;
      for (int k = 0; k < 4; k++) sum += (uint32_t)(a[4 * r + k] * b[4 * k + c]);
      out[4 * r + c] = (int16_t)(sum >> 12);
    }
}
