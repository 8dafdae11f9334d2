/* Written by `ndkc compile`; do not edit. Link the object beside it, and ndk::runtime. */
#ifndef NDK_HEADER_ndk_spread_00678b5d2c2faa49_descriptor
#define NDK_HEADER_ndk_spread_00678b5d2c2faa49_descriptor

#include <ndk/ndk.h>

#ifdef __cplusplus
extern "C" {
#endif
NDK_INLINE ndk_kernel* ndk_spread_00678b5d2c2faa49_descriptor_kernel(void);
NDK_INLINE ndk_kernel* ndk_weigh_00678b5d2c2faa49_descriptor_kernel(void);
NDK_INLINE ndk_kernel* ndk_pick_00678b5d2c2faa49_descriptor_kernel(void);
#ifdef __cplusplus
}

#include <ndk/call.h>

namespace kernels {

/**
 * Between them, these use each kind of dim, role, step, word and failure.
 *
 * (int32[steps,n] u = start) << [serial t in 1:steps, i in 1:n-1] << (int32[steps,n] start)
 */
inline ndk::Array<int32_t, 2> spread(
    const ndk::View<const int32_t, 2>& start,
    const ndk::Options& options = {}) {
  ndk::detail::Result ndk_results[1];
  ndk::detail::call(::ndk_spread_00678b5d2c2faa49_descriptor_kernel(),
                    {start}, {{}, {}, nullptr, 0}, options, ndk_results);
  return ndk_results[0].as<int32_t, 2>();
}

/** Writes to outputs that you pass. */
inline void spread(
    const ndk::View<const int32_t, 2>& start,
    const ndk::View<int32_t, 2>& u,
    const ndk::Options& options = {}) {
  ndk::detail::call(::ndk_spread_00678b5d2c2faa49_descriptor_kernel(),
                    {start, u}, {{}, {}, nullptr, 0}, options, nullptr);
}

/**
 * (complex64 total = 0) << [i in n] << (float32[n] x, float32[:] w, complex64 turn)
 */
inline ndk::Array<std::complex<float>, 0> weigh(
    const ndk::View<const float, 1>& x,
    const ndk::View<const float, 1>& w,
    const ndk::Scalar<std::complex<float>>& turn,
    const ndk::Options& options = {}) {
  ndk::detail::Result ndk_results[1];
  ndk::detail::call(::ndk_weigh_00678b5d2c2faa49_descriptor_kernel(),
                    {x, w, turn}, {{}, {}, nullptr, 0}, options, ndk_results);
  return ndk_results[0].as<std::complex<float>, 0>();
}

/** Writes to outputs that you pass. */
inline void weigh(
    const ndk::View<const float, 1>& x,
    const ndk::View<const float, 1>& w,
    const ndk::Scalar<std::complex<float>>& turn,
    const ndk::View<std::complex<float>, 0>& total,
    const ndk::Options& options = {}) {
  ndk::detail::call(::ndk_weigh_00678b5d2c2faa49_descriptor_kernel(),
                    {x, w, turn, total}, {{}, {}, nullptr, 0}, options, nullptr);
}

/**
 * (int64[m] y, int64[m] kept @scratch) << [i in m] << (int64[m] y, int32[n+1] at, int32 first)
 */
inline ndk::View<int64_t, 1> pick(
    const ndk::View<int64_t, 1>& y,
    const ndk::View<const int32_t, 1>& at,
    const ndk::Scalar<int32_t>& first,
    const ndk::Options& options = {}) {
  ndk::detail::call(::ndk_pick_00678b5d2c2faa49_descriptor_kernel(),
                    {y, at, first}, {{}, {}, nullptr, 0}, options, nullptr);
  return y;
}

}  /* namespace kernels */

extern "C" {
#endif

#if NDK_HAS_DLPACK

/**
 * Between them, these use each kind of dim, role, step, word and failure.
 *
 * (int32[steps,n] u = start) << [serial t in 1:steps, i in 1:n-1] << (int32[steps,n] start)
 */
NDK_INLINE ndk_status kernels_spread(
    const DLTensor* start,
    const DLTensor* u,
    const ndk_options* options) {
  const DLTensor* ndk_tensors[] = {start, u};
  return ndk_call(ndk_spread_00678b5d2c2faa49_descriptor_kernel(), ndk_tensors, 2, NDK_NULL, 0, options);
}

/**
 * (complex64 total = 0) << [i in n] << (float32[n] x, float32[:] w, complex64 turn)
 */
NDK_INLINE ndk_status kernels_weigh(
    const DLTensor* x,
    const DLTensor* w,
    const DLTensor* turn,
    const DLTensor* total,
    const ndk_options* options) {
  const DLTensor* ndk_tensors[] = {x, w, turn, total};
  return ndk_call(ndk_weigh_00678b5d2c2faa49_descriptor_kernel(), ndk_tensors, 4, NDK_NULL, 0, options);
}

/**
 * (int64[m] y, int64[m] kept @scratch) << [i in m] << (int64[m] y, int32[n+1] at, int32 first)
 */
NDK_INLINE ndk_status kernels_pick(
    const DLTensor* y,
    const DLTensor* at,
    int32_t first,
    const ndk_options* options) {
  const DLTensor ndk_scalar2 = ndk_scalar(&first, kDLInt, 32);
  const DLTensor* ndk_tensors[] = {y, at, &ndk_scalar2, NDK_NULL};
  return ndk_call(ndk_pick_00678b5d2c2faa49_descriptor_kernel(), ndk_tensors, 4, NDK_NULL, 0, options);
}

#endif

/* What the object defines. */

extern const unsigned char ndk_spread_00678b5d2c2faa49_descriptor[];
ndk_entry ndk_spread_00678b5d2c2faa49_v3_0;
ndk_entry ndk_spread_00678b5d2c2faa49_v3_1;
ndk_entry ndk_spread_00678b5d2c2faa49_v4_0;
ndk_entry ndk_spread_00678b5d2c2faa49_v4_1;
NDK_INLINE ndk_kernel* ndk_spread_00678b5d2c2faa49_descriptor_kernel(void) {
  static ndk_entry* const entries[] = {
      ndk_spread_00678b5d2c2faa49_v3_0,
      ndk_spread_00678b5d2c2faa49_v3_1,
      ndk_spread_00678b5d2c2faa49_v4_0,
      ndk_spread_00678b5d2c2faa49_v4_1,
      NDK_NULL};
  static ndk_kernel kernel = {ndk_spread_00678b5d2c2faa49_descriptor, entries, NDK_NULL};
  return &kernel;
}

extern const unsigned char ndk_weigh_00678b5d2c2faa49_descriptor[];
ndk_entry ndk_weigh_00678b5d2c2faa49_v3_0;
ndk_entry ndk_weigh_00678b5d2c2faa49_v3_1;
ndk_entry ndk_weigh_00678b5d2c2faa49_v4_0;
ndk_entry ndk_weigh_00678b5d2c2faa49_v4_1;
NDK_INLINE ndk_kernel* ndk_weigh_00678b5d2c2faa49_descriptor_kernel(void) {
  static ndk_entry* const entries[] = {
      ndk_weigh_00678b5d2c2faa49_v3_0,
      ndk_weigh_00678b5d2c2faa49_v3_1,
      ndk_weigh_00678b5d2c2faa49_v4_0,
      ndk_weigh_00678b5d2c2faa49_v4_1,
      NDK_NULL};
  static ndk_kernel kernel = {ndk_weigh_00678b5d2c2faa49_descriptor, entries, NDK_NULL};
  return &kernel;
}

extern const unsigned char ndk_pick_00678b5d2c2faa49_descriptor[];
ndk_entry ndk_pick_00678b5d2c2faa49_v3_0;
ndk_entry ndk_pick_00678b5d2c2faa49_v4_0;
NDK_INLINE ndk_kernel* ndk_pick_00678b5d2c2faa49_descriptor_kernel(void) {
  static ndk_entry* const entries[] = {
      ndk_pick_00678b5d2c2faa49_v3_0,
      ndk_pick_00678b5d2c2faa49_v4_0,
      NDK_NULL};
  static ndk_kernel kernel = {ndk_pick_00678b5d2c2faa49_descriptor, entries, NDK_NULL};
  return &kernel;
}

#ifdef __cplusplus
}
#endif

#endif
