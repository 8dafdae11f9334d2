/* Written by `ndkc compile`; do not edit. Link the object beside it, and ndk::runtime. */
#ifndef NDK_HEADER_ndk_halve_d27785312c150686_descriptor
#define NDK_HEADER_ndk_halve_d27785312c150686_descriptor

#include <ndk/ndk.h>
#ifdef __cplusplus
#include <ndk/call.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif
NDK_INLINE ndk_kernel* ndk_halve_d27785312c150686_descriptor_kernel(void);
NDK_INLINE ndk_kernel* ndk_keep_d27785312c150686_descriptor_kernel(void);
#ifdef __cplusplus
}

namespace kernels {

/**
 * Between them, these use each kind of step, and a check of shapes.
 *
 * (int64[2000] y) << [] << (int64[2000] y @wrap, int64[m] x)
 */
inline ndk::View<int64_t, 1> halve(
    const ndk::View<int64_t, 1>& y,
    const ndk::View<const int64_t, 1>& x,
    const ndk::Options& options = {}) {
  ndk::detail::call(::ndk_halve_d27785312c150686_descriptor_kernel(),
                    {y, x}, {{}, {}, nullptr, 0}, options, nullptr);
  return y;
}

/**
 * (int32[2000] y = 0) << [] << (int32[2000] x)
 */
inline ndk::Array<int32_t, 1> keep(
    const ndk::View<const int32_t, 1>& x,
    const ndk::Options& options = {}) {
  ndk::detail::Result ndk_results[1];
  ndk::detail::call(::ndk_keep_d27785312c150686_descriptor_kernel(),
                    {x}, {{}, {}, nullptr, 0}, options, ndk_results);
  return ndk_results[0].as<int32_t, 1>();
}

/** Writes to outputs that you pass. */
inline void keep(
    const ndk::View<const int32_t, 1>& x,
    const ndk::View<int32_t, 1>& y,
    const ndk::Options& options = {}) {
  ndk::detail::call(::ndk_keep_d27785312c150686_descriptor_kernel(),
                    {x, y}, {{}, {}, nullptr, 0}, options, nullptr);
}

}  /* namespace kernels */

extern "C" {
#endif

#if NDK_HAS_DLPACK

/**
 * Between them, these use each kind of step, and a check of shapes.
 *
 * (int64[2000] y) << [] << (int64[2000] y @wrap, int64[m] x)
 */
NDK_INLINE ndk_status kernels_halve(
    const DLTensor* y,
    const DLTensor* x,
    const ndk_options* options) {
  const DLTensor* ndk_tensors[] = {y, x};
  return ndk_call(ndk_halve_d27785312c150686_descriptor_kernel(), ndk_tensors, 2, NDK_NULL, 0, options);
}

/**
 * (int32[2000] y = 0) << [] << (int32[2000] x)
 */
NDK_INLINE ndk_status kernels_keep(
    const DLTensor* x,
    const DLTensor* y,
    const ndk_options* options) {
  const DLTensor* ndk_tensors[] = {x, y};
  return ndk_call(ndk_keep_d27785312c150686_descriptor_kernel(), ndk_tensors, 2, NDK_NULL, 0, options);
}

#endif

/* What the object defines. */

extern const unsigned char ndk_halve_d27785312c150686_descriptor[];
ndk_entry ndk_halve_d27785312c150686_v1_0;
ndk_entry ndk_halve_d27785312c150686_v1_1;
ndk_entry ndk_halve_d27785312c150686_v1_2;
ndk_entry ndk_halve_d27785312c150686_v1_3;
ndk_entry ndk_halve_d27785312c150686_v1_4;
NDK_INLINE ndk_kernel* ndk_halve_d27785312c150686_descriptor_kernel(void) {
  static ndk_entry* const entries[] = {
      ndk_halve_d27785312c150686_v1_0,
      ndk_halve_d27785312c150686_v1_1,
      ndk_halve_d27785312c150686_v1_2,
      ndk_halve_d27785312c150686_v1_3,
      ndk_halve_d27785312c150686_v1_4,
      NDK_NULL};
  static ndk_kernel kernel = {ndk_halve_d27785312c150686_descriptor, entries, NDK_NULL};
  return &kernel;
}

extern const unsigned char ndk_keep_d27785312c150686_descriptor[];
ndk_entry ndk_keep_d27785312c150686_v1_0;
ndk_entry ndk_keep_d27785312c150686_v1_1;
NDK_INLINE ndk_kernel* ndk_keep_d27785312c150686_descriptor_kernel(void) {
  static ndk_entry* const entries[] = {
      ndk_keep_d27785312c150686_v1_0,
      ndk_keep_d27785312c150686_v1_1,
      NDK_NULL};
  static ndk_kernel kernel = {ndk_keep_d27785312c150686_descriptor, entries, NDK_NULL};
  return &kernel;
}

#ifdef __cplusplus
}
#endif

#endif
