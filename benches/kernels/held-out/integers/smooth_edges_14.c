// kernel: type=int16_t a=14 b=5 out=14
// A fixed-point filter of five taps, which leaves out the taps beyond either end.

#include <stdint.h>

void kernel(const int16_t *restrict a, const int16_t *restrict b, int16_t *restrict out) {
  for (int i = 0; i < 14; i++) {
    uint32_t sum = 128;
    for (int k = -2; k <= 2; k++)
      if (i + k >= 0 && i + k < 14) sum += (uint32_t)(a[i + k] * b[k + 2]);
    out[i] = (int16_t)(sum >> 8);
  }
}
