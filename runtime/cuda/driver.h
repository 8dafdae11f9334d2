#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

/// The part of the CUDA driver's interface that we use. Handles are `void*`, enumerations `int`,
/// and device addresses pointers. A test compares all of it with cuda.h.
namespace ndk::rt::cuda {

using Handle = void*;

/// `CUmemPoolProps`.
struct PoolProperties {
  int allocationType = 0;
  int handleTypes = 0;
  int locationType = 0;
  int locationId = 0;
  std::uint64_t unused[9] = {};
};

// X(member, symbol, parameters). Each returns a status. The symbols are those of CUDA 12.0, for
// which a null stream is the legacy one.
#define NDK_CUDA_FUNCTIONS(X)                                                                      \
  X(init, cuInit, (unsigned))                                                                      \
  X(driverGetVersion, cuDriverGetVersion, (int*))                                                  \
  X(getErrorName, cuGetErrorName, (int, const char**))                                             \
  X(getErrorString, cuGetErrorString, (int, const char**))                                         \
  X(deviceGetCount, cuDeviceGetCount, (int*))                                                      \
  X(deviceGet, cuDeviceGet, (int*, int))                                                           \
  X(deviceGetName, cuDeviceGetName, (char*, int, int))                                             \
  X(deviceGetAttribute, cuDeviceGetAttribute, (int*, int, int))                                    \
  X(deviceTotalMem, cuDeviceTotalMem_v2, (std::size_t*, int))                                      \
  X(primaryCtxRetain, cuDevicePrimaryCtxRetain, (Handle*, int))                                    \
  X(ctxGetCurrent, cuCtxGetCurrent, (Handle*))                                                     \
  X(ctxSetCurrent, cuCtxSetCurrent, (Handle))                                                      \
  X(ctxPushCurrent, cuCtxPushCurrent_v2, (Handle))                                                 \
  X(ctxPopCurrent, cuCtxPopCurrent_v2, (Handle*))                                                  \
  X(ctxGetDevice, cuCtxGetDevice, (int*))                                                          \
  X(ctxGetId, cuCtxGetId, (Handle, unsigned long long*))                                           \
  X(ctxSynchronize, cuCtxSynchronize, ())                                                          \
  X(moduleLoadDataEx, cuModuleLoadDataEx, (Handle*, const void*, unsigned, int*, void**))          \
  X(moduleUnload, cuModuleUnload, (Handle))                                                        \
  X(moduleGetFunction, cuModuleGetFunction, (Handle*, Handle, const char*))                        \
  X(funcSetAttribute, cuFuncSetAttribute, (Handle, int, int))                                      \
  X(launchKernel, cuLaunchKernel,                                                                  \
    (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, \
     void**))                                                                                      \
  X(launchCooperativeKernel, cuLaunchCooperativeKernel,                                            \
    (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,         \
     void**))                                                                                      \
  X(blocksPerMultiprocessor, cuOccupancyMaxActiveBlocksPerMultiprocessor,                          \
    (int*, Handle, int, std::size_t))                                                              \
  X(memAlloc, cuMemAlloc_v2, (void**, std::size_t))                                                \
  X(memFree, cuMemFree_v2, (void*))                                                                \
  X(memHostAlloc, cuMemHostAlloc, (void**, std::size_t, unsigned))                                 \
  X(memHostGetDevicePointer, cuMemHostGetDevicePointer_v2, (void**, void*, unsigned))              \
  X(memPoolCreate, cuMemPoolCreate, (Handle*, const PoolProperties*))                              \
  X(memPoolSetAttribute, cuMemPoolSetAttribute, (Handle, int, void*))                              \
  X(memPoolTrimTo, cuMemPoolTrimTo, (Handle, std::size_t))                                         \
  X(memAllocFromPoolAsync, cuMemAllocFromPoolAsync, (void**, std::size_t, Handle, Handle))         \
  X(memFreeAsync, cuMemFreeAsync, (void*, Handle))                                                 \
  X(memcpyAsync, cuMemcpyAsync, (void*, const void*, std::size_t, Handle))                         \
  X(memsetD8Async, cuMemsetD8Async, (void*, unsigned char, std::size_t, Handle))                   \
  X(pointerGetAttribute, cuPointerGetAttribute, (void*, int, const void*))                         \
  X(streamCreate, cuStreamCreate, (Handle*, unsigned))                                             \
  X(streamGetId, cuStreamGetId, (Handle, unsigned long long*))                                     \
  X(streamIsCapturing, cuStreamIsCapturing, (Handle, int*))                                        \
  X(streamGetCaptureInfo, cuStreamGetCaptureInfo_v2,                                               \
    (Handle, int*, std::uint64_t*, Handle*, const Handle**, std::size_t*))                         \
  X(userObjectCreate, cuUserObjectCreate, (Handle*, void*, void (*)(void*), unsigned, unsigned))   \
  X(graphRetainUserObject, cuGraphRetainUserObject, (Handle, Handle, unsigned, unsigned))          \
  X(streamQuery, cuStreamQuery, (Handle))                                                          \
  X(streamSynchronize, cuStreamSynchronize, (Handle))                                              \
  X(streamWaitEvent, cuStreamWaitEvent, (Handle, Handle, unsigned))                                \
  X(threadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode, (int*))                    \
  X(eventCreate, cuEventCreate, (Handle*, unsigned))                                               \
  X(eventDestroy, cuEventDestroy_v2, (Handle))                                                     \
  X(eventRecord, cuEventRecord, (Handle, Handle))                                                  \
  X(eventSynchronize, cuEventSynchronize, (Handle))                                                \
  X(eventElapsedTime, cuEventElapsedTime, (float*, Handle, Handle))

// X(ours, NVIDIA's, value).
#define NDK_CUDA_CONSTANTS(X)                                               \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                              \
  X(kNotInitialised, CUDA_ERROR_NOT_INITIALIZED, 3)                         \
  X(kStubLibrary, CUDA_ERROR_STUB_LIBRARY, 34)                              \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                   \
  X(kInvalidContext, CUDA_ERROR_INVALID_CONTEXT, 201)                       \
  X(kPtxTooNew, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                    \
  X(kNotReady, CUDA_ERROR_NOT_READY, 600)                                   \
  X(kContextDestroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)                \
  X(kTooManyBlocks, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, 720)           \
  X(kDriverMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                \
  X(kCompatUnsupported, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804)     \
  X(kCaptureImplicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)              \
  X(kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)     \
  X(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)     \
  X(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)     \
  X(kLaunchesTogether, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 95)          \
  X(kPoolsSupported, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)       \
  X(kMostDynamicShared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(kJitErrorLog, CU_JIT_ERROR_LOG_BUFFER, 5)                               \
  X(kJitErrorLogSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                \
  X(kHostPortable, CU_MEMHOSTALLOC_PORTABLE, 1)                             \
  X(kHostMapped, CU_MEMHOSTALLOC_DEVICEMAP, 2)                              \
  X(kAllocationPinned, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                    \
  X(kLocationDevice, CU_MEM_LOCATION_TYPE_DEVICE, 1)                        \
  X(kReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                \
  X(kPointerDevice, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                 \
  X(kStreamNonBlocking, CU_STREAM_NON_BLOCKING, 1)                          \
  X(kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                     \
  X(kDestroysAnyTime, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, 1)                 \
  X(kMovesReference, CU_GRAPH_USER_OBJECT_MOVE, 1)                          \
  X(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING, 2)                        \
  X(kLaunchBuffer, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1)                \
  X(kLaunchBufferSize, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)

#define NDK_DEFINE_CONSTANT(ours, theirs, value) constexpr int ours = value;
NDK_CUDA_CONSTANTS(NDK_DEFINE_CONSTANT)
#undef NDK_DEFINE_CONSTANT

struct Driver {
#define NDK_DECLARE_FUNCTION(member, symbol, parameters) int(*member) parameters = nullptr;
  NDK_CUDA_FUNCTIONS(NDK_DECLARE_FUNCTION)
#undef NDK_DECLARE_FUNCTION

  int version = 0;
  int deviceCount = 0;
  int firstUsable = 0;  ///< The first GPU that is not too old.

  /// As in sm_90.
  int architectureOf(int index) const;

  /// Throws a `DeviceError` that says what could not be done, unless `status` is 0.
  void check(int status, const char* action) const {
    if (status != 0) [[unlikely]]
      fail(status, action);
  }
  [[noreturn]] void fail(int status, std::string_view action) const;
  std::string describe(int status) const;
};

/// Opens and starts the driver at the first call. Throws a `DeviceError` that says why if there is
/// no GPU, which is so in the child of a process that had started it.
const Driver& driver();

/// True in such a child, which must touch nothing that the driver gave its parent.
bool isForkedChild();

/// Lets this thread allocate, load and wait while some stream captures a graph. The driver forbids
/// that by default, in case the graph was meant to repeat it.
class OutsideCapture {
 public:
  explicit OutsideCapture(const Driver& driver) : driver_(driver) {
    driver_.threadExchangeStreamCaptureMode(&mode_);
  }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { driver_.threadExchangeStreamCaptureMode(&mode_); }

 private:
  const Driver& driver_;
  int mode_ = kCaptureRelaxed;
};

}  // namespace ndk::rt::cuda
