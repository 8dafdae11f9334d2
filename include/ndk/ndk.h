/* The C interface, for C99 and later. A header from `ndkc compile` includes this one. */
#ifndef NDK_NDK_H
#define NDK_NDK_H

#include <stddef.h>
#include <stdint.h>

/* C++ that has no DLPack does without the functions over DLTensor. */
#ifndef __cplusplus
#define NDK_HAS_DLPACK 1
#elif __has_include(<dlpack/dlpack.h>)
#define NDK_HAS_DLPACK 1
#else
#define NDK_HAS_DLPACK 0
#endif

#if NDK_HAS_DLPACK
#include <dlpack/dlpack.h>
#endif

#ifdef __cplusplus
#define NDK_INLINE inline
#define NDK_NULL nullptr
extern "C" {
#else
#include <stdbool.h>
#define NDK_INLINE static inline
#define NDK_NULL NULL
#endif

typedef enum ndk_status {
  NDK_OK = 0,
  NDK_ERROR = 1,          /* Any other, such as an object that is too new for this library. */
  NDK_ARGUMENT_ERROR = 2, /* The arguments do not fit the signature. Nothing has been written. */
  NDK_BOUNDS_ERROR = 3,   /* An index was out of range, or an `assert` failed. */
  NDK_DEVICE_ERROR = 4    /* There is no such GPU, memory ran out, or the driver refused. */
} ndk_status;

/* How to make one call. All zeros, like a null pointer to it, gives the defaults. */
typedef struct ndk_options {
  /* "auto", "cpu", "cuda" or "cuda:N". Tensors that lie elsewhere are copied in and back. If null,
   * the kernel runs where its tensors are. */
  const char* device;
  void* stream;  /* A cudaStream_t. */
  bool deferred; /* Do not wait for in-kernel checks: ndk_synchronize or a later call reports. */
} ndk_options;

/* The message of this thread's last failure, good until its next one. Empty if there was none. */
const char* ndk_last_error(void);

/* Waits for every GPU that has been used, and reports a deferred check that failed. */
ndk_status ndk_synchronize(void);

/* The rest is for generated headers. */

typedef void ndk_entry(const uint64_t* words, int64_t begin, int64_t end);

typedef struct ndk_kernel {
  const unsigned char* descriptor;
  ndk_entry* const* entries; /* Those of each CPU variant in turn, and then null. */
  void* loaded;
} ndk_kernel;

typedef struct ndk_size {
  int dummy;
  int64_t value;
} ndk_size;

#if NDK_HAS_DLPACK
/* One tensor for each parameter; null for one that is @scratch. */
ndk_status ndk_call(ndk_kernel* kernel, const DLTensor* const* tensors, size_t tensor_count,
                    const ndk_size* sizes, size_t size_count, const ndk_options* options);

/* A tensor of rank 0 on the host. */
DLTensor ndk_scalar(void* value, uint8_t code, uint8_t bits);
#endif

#ifdef __cplusplus
}
#endif

#endif
