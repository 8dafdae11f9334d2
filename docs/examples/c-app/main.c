#include <stdio.h>

#include "axpy.h"

int main(void) {
  float xs[] = {1, 2, 3};
  float ys[] = {10, 20, 30};
  int64_t shape[] = {3};
  const DLTensor x = {xs, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
  const DLTensor y = {ys, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
  const ndk_options options = {.device = "auto"};

  if (kernels_axpy(2, &x, &y, &options) != NDK_OK) {
    fprintf(stderr, "%s\n", ndk_last_error());
    return 1;
  }
  printf("%g %g %g\n", ys[0], ys[1], ys[2]);
  return 0;
}
