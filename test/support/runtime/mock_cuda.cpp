#include "test/support/runtime/mock_cuda.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "runtime/cuda/copy_kernel.h"
#include "runtime/cuda/driver.h"

using namespace ndk::rt::cuda;
using ndk::test::MockCuda;

#define DECLARE(member, symbol, parameters) extern "C" int symbol parameters;
NDK_CUDA_FUNCTIONS(DECLARE)

extern "C" MockCuda* mockCuda() {
  static auto* const state = new MockCuda();
  return state;
}

namespace {

constexpr int kInvalidValue = 1;
constexpr int kNoContext = 201;
constexpr int kNotFound = 500;
constexpr int kCaptureUnsupported = 900;

struct Module {
  std::string code;
  int device;
  bool isLoaded = true;
};

struct Function {
  ndk::rt::HostFunction run;  ///< Null for the copy kernel.
  int device;
  const Module* module;
  int mostSharedBytes = 48 * 1024;
};

MockCuda& mock = *mockCuda();
int contexts[2] = {0, 1};
auto& modules = *new std::deque<Module>();
auto& functions = *new std::deque<Function>();
auto& pinned = *new std::vector<std::span<char>>();
unsigned long long resets = 0;
thread_local int* contextStack[8] = {};
thread_local int contextDepth = 0;
thread_local int captureMode = 0;

int currentDevice() { return contextStack[contextDepth] ? *contextStack[contextDepth] : -1; }

MockCuda::Stream& streamOf(Handle stream) {
  const bool isDefault = reinterpret_cast<std::uintptr_t>(stream) <= 2;
  return isDefault ? mock.streams.front() : *static_cast<MockCuda::Stream*>(stream);
}

int violate(std::string_view symbol, const char* rule, int status) {
  mock.violations.push_back(std::string(symbol) + " " + rule);
  return status;
}

enum class Needs { Nothing, Context, NoCapture };

/// Runs the body of an entry point, unless it breaks a rule or is told to fail.
template <class Body>
int entry(std::string_view symbol, Needs needs, Body body) {
  const std::lock_guard lock(mock.mutex);
  if (const auto failure = mock.failNext.find(symbol); failure != mock.failNext.end()) {
    return mock.failNext.extract(failure).mapped();
  }
  if (needs != Needs::Nothing && currentDevice() < 0)
    return violate(symbol, "has no context", kNoContext);
  if (needs == Needs::NoCapture && captureMode != kCaptureRelaxed &&
      std::ranges::any_of(mock.streams, &MockCuda::Stream::capturing)) {
    return violate(symbol, "spoils a capture", kCaptureUnsupported);
  }
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return 0;
  } else {
    return body();
  }
}

void enqueue(Handle handle, std::function<void()> work) {
  MockCuda::Stream& stream = streamOf(handle);
  (stream.capturing ? stream.captured : stream.queued).push_back(std::move(work));
}

int drain(MockCuda::Stream& stream) {
  if (stream.capturing) return violate("a wait", "spoils a capture", kCaptureUnsupported);
  for (const auto& work : std::exchange(stream.queued, {})) work();
  return 0;
}

int allocate(void** memory, std::size_t bytes) {
  if (bytes > mock.largestAllocation) return kOutOfMemory;
  *memory = std::memset(std::aligned_alloc(256, (bytes + 255) / 256 * 256), 0xAB, bytes);
  mock.live[static_cast<char*>(*memory)] = {bytes, currentDevice()};
  ++mock.allocations;
  return 0;
}

void release(void* memory) {
  std::memset(memory, 0xCD, mock.live.extract(static_cast<char*>(memory)).mapped().bytes);
  std::free(memory);
}

/// -1 for the host's memory.
int deviceOf(const void* address) {
  const auto* byte = static_cast<const char*>(address);
  auto after = mock.live.upper_bound(byte);
  if (after-- == mock.live.begin()) return -1;
  return byte < after->first + after->second.bytes ? after->second.device : -1;
}

void copyStrided(const CopyArguments& copy) {
  if (deviceOf(copy.to) < 0 || deviceOf(copy.from) < 0) violate("a kernel", "uses host memory", 0);
  for (std::int64_t item = 0; item < copy.count; ++item) {
    auto* to = static_cast<char*>(copy.to);
    const auto* from = static_cast<const char*>(copy.from);
    std::int64_t rest = item;
    for (const CopyArguments::Dim& dim : std::span(copy.dims, copy.rank)) {
      to += rest % dim.extent * dim.toStride;
      from += rest % dim.extent * dim.fromStride;
      rest /= dim.extent;
    }
    std::memcpy(to, from, copy.unit);
  }
}

template <class Value>
int give(Value* out, std::type_identity_t<Value> value) {
  *out = value;
  return 0;
}

}  // namespace

#define ENTRY(needs, ...) return entry(__func__, Needs::needs, [&] { __VA_ARGS__; })

int cuInit(unsigned) {
  mock.reset = [] {
    ++resets;
    for (Module& module : modules) module.isLoaded = false;
    for (const std::span<char> memory : pinned) std::ranges::fill(memory, '\xCD');
  };
  ENTRY(Nothing);
}
int cuDriverGetVersion(int* version) { return give(version, mock.version); }
int cuGetErrorName(int status, const char** name) {
  return give(name, status == kOutOfMemory ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_MOCK");
}
int cuGetErrorString(int status, const char** text) {
  return give(text, status == kOutOfMemory ? "out of memory" : "mock failure");
}
int cuDeviceGetCount(int* count) { return give(count, 2); }
int cuDeviceGet(int* device, int index) { return give(device, index); }
int cuDeviceGetName(char* name, int length, int) {
  ENTRY(Nothing, std::strncpy(name, "Mock GPU", length));
}
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  switch (attribute) {
    case kMultiprocessorCount: return give(value, 2);
    case kCapabilityMajor: return give(value, mock.architectures[device] / 10);
    case kCapabilityMinor: return give(value, mock.architectures[device] % 10);
    case kPoolsSupported: return give(value, mock.hasPools);
    case kLaunchesTogether: return give(value, 1);
    default: return kInvalidValue;
  }
}
int cuDeviceTotalMem_v2(std::size_t* bytes, int) { return give(bytes, 1 << 30); }

int cuDevicePrimaryCtxRetain(Handle* context, int device) {
  return give(context, contexts + device);
}
int cuCtxGetCurrent(Handle* context) { return give(context, contextStack[contextDepth]); }
int cuCtxSetCurrent(Handle context) {
  return give(contextStack + contextDepth, static_cast<int*>(context));
}
int cuCtxPushCurrent_v2(Handle context) {
  return give(contextStack + ++contextDepth, static_cast<int*>(context));
}
int cuCtxPopCurrent_v2(Handle* context) { return give(context, contextStack[contextDepth--]); }
int cuCtxGetDevice(int* device) { ENTRY(Context, *device = currentDevice()); }
int cuCtxGetId(Handle, unsigned long long* id) { return give(id, resets); }
int cuCtxSynchronize() {
  ENTRY(NoCapture, ++mock.waits; std::ranges::for_each(mock.streams, drain));
}

int cuModuleLoadDataEx(Handle* module, const void* code, unsigned, int*, void**) {
  ENTRY(NoCapture, ++mock.modules;
        *module = &modules.emplace_back(Module{static_cast<const char*>(code), currentDevice()}));
}

int cuModuleUnload(Handle module) {
  ENTRY(NoCapture, --mock.modules; static_cast<Module*>(module)->isLoaded = false);
}

int cuModuleGetFunction(Handle* function, Handle handle, const char* name) {
  return entry(__func__, Needs::NoCapture, [&] {
    const auto& module = *static_cast<Module*>(handle);
    const ndk::rt::HostFunction run = mock.functions[{module.code, name}];
    if (!run && std::strcmp(name, kCopyKernelName) != 0) return kNotFound;
    return give(function, &functions.emplace_back(Function{run, module.device, &module}));
  });
}

int cuLaunchKernel(Handle handle, unsigned x, unsigned y, unsigned z, unsigned, unsigned, unsigned,
                   unsigned sharedBytes, Handle stream, void** parameters, void** extra) {
  if (mock.dropsLaunches) return 0;
  return entry(__func__, Needs::Context, [&] {
    const auto& function = *static_cast<Function*>(handle);
    if (function.device != currentDevice())
      return violate("a launch", "is on the wrong GPU", kInvalidValue);
    if (x == 0 || y == 0 || z == 0) return violate("a launch", "has no blocks", kInvalidValue);
    if (std::cmp_greater(sharedBytes, function.mostSharedBytes))
      return violate("a launch", "takes more shared memory than it may", kInvalidValue);
    ++mock.launches;
    mock.lastLaunchDevice = function.device;
    if (!function.run) {
      enqueue(stream, [copy = *static_cast<CopyArguments*>(parameters[0])] { copyStrided(copy); });
      return 0;
    }
    const auto* first = extra ? static_cast<std::uint64_t*>(extra[1]) : nullptr;
    const std::vector<std::uint64_t> words(
        first, first + (extra ? *static_cast<std::size_t*>(extra[3]) / 8 : 0));
    enqueue(stream, [&function, words, x, y, z] {
      if (!function.module->isLoaded) violate("a kernel", "runs after it was unloaded", 0);
      const std::int64_t grid[] = {x, y, z};
      function.run(words.data(), grid, 0, grid[0] * y * z, ndk::rt::StopFlag());
    });
    return 0;
  });
}

int cuFuncSetAttribute(Handle function, int attribute, int bytes) {
  if (attribute != kMostDynamicShared) return kInvalidValue;
  return give(&static_cast<Function*>(function)->mostSharedBytes, bytes);
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Handle, int, std::size_t) {
  return give(blocks, 4);
}

int cuLaunchCooperativeKernel(Handle function, unsigned x, unsigned y, unsigned z, unsigned threads,
                              unsigned, unsigned, unsigned, Handle stream, void** parameters) {
  if (x > mock.residentBlocks) return kTooManyBlocks;
  std::vector<std::uint64_t> words;
  for (void* parameter : std::span(parameters, mock.residentWords))
    words.push_back(*static_cast<std::uint64_t*>(parameter));
  std::size_t bytes = 8 * words.size();
  void* extra[] = {nullptr, words.data(), nullptr, &bytes};
  return cuLaunchKernel(function, x, y, z, threads, 1, 1, 0, stream, nullptr, extra);
}

int cuMemAlloc_v2(void** memory, std::size_t bytes) {
  ENTRY(NoCapture, return allocate(memory, bytes));
}
int cuMemFree_v2(void* memory) { ENTRY(NoCapture, release(memory)); }
int cuMemHostAlloc(void** memory, std::size_t bytes, unsigned) {
  ENTRY(NoCapture, *memory = std::memset(std::malloc(bytes), 0xAB, bytes);
        pinned.emplace_back(static_cast<char*>(*memory), bytes));
}
int cuMemHostGetDevicePointer_v2(void** mapped, void* memory, unsigned) {
  return give(mapped, memory);
}
int cuMemPoolCreate(Handle* pool, const PoolProperties*) { ENTRY(NoCapture, *pool = &mock); }
int cuMemPoolSetAttribute(Handle, int, void*) { return 0; }
int cuMemPoolTrimTo(Handle, std::size_t) { return 0; }
int cuMemAllocFromPoolAsync(void** memory, std::size_t bytes, Handle, Handle stream) {
  return entry(__func__, Needs::Context, [&] {
    const int status = allocate(memory, bytes);
    if (status == 0) mock.live[static_cast<char*>(*memory)].isInGraph = streamOf(stream).capturing;
    return status;
  });
}
/// A graph keeps what was allocated during its capture.
int cuMemFreeAsync(void* memory, Handle stream) {
  return entry(__func__, Needs::Context, [&] {
    if (!streamOf(stream).capturing) {
      enqueue(stream, [memory] { release(memory); });
    } else if (!mock.live[static_cast<char*>(memory)].isInGraph) {
      return violate("a graph", "frees memory that is older than it", kInvalidValue);
    }
    return 0;
  });
}
int cuMemcpyAsync(void* to, const void* from, std::size_t bytes, Handle stream) {
  ENTRY(Context, enqueue(stream, [=] { std::memcpy(to, from, bytes); }));
}
int cuMemsetD8Async(void* to, unsigned char value, std::size_t bytes, Handle stream) {
  ENTRY(Context, enqueue(stream, [=] { std::memset(to, value, bytes); }));
}
int cuPointerGetAttribute(void* device, int, const void* address) {
  ENTRY(Nothing, return deviceOf(address) < 0 ? kInvalidValue
                                              : give(static_cast<int*>(device), deviceOf(address)));
}

int cuStreamCreate(Handle* stream, unsigned) { ENTRY(Context, *stream = mock.newStream()); }
int cuStreamGetId(Handle stream, unsigned long long* id) {
  ENTRY(Context, *id = streamOf(stream).id);
}
int cuStreamIsCapturing(Handle stream, int* state) {
  ENTRY(Context, *state = streamOf(stream).capturing);
}
// A graph is the stream that captures it, and a user object a step of it that does nothing.
int cuStreamGetCaptureInfo_v2(Handle handle, int* state, std::uint64_t* id, Handle* graph,
                              const Handle**, std::size_t*) {
  MockCuda::Stream& stream = streamOf(handle);
  ENTRY(Context, *state = stream.capturing; *id = stream.id << 32 | stream.captures;
        *graph = &stream);
}
int cuUserObjectCreate(Handle* object, void* data, void (*destroy)(void*), unsigned, unsigned) {
  return give(object, new std::shared_ptr<void>(data, destroy));
}
int cuGraphRetainUserObject(Handle graph, Handle object, unsigned, unsigned) {
  const std::unique_ptr<std::shared_ptr<void>> moved(static_cast<std::shared_ptr<void>*>(object));
  ENTRY(Nothing, enqueue(graph, [held = *moved] {}));
}
int cuStreamQuery(Handle stream) { ENTRY(NoCapture, return drain(streamOf(stream))); }
int cuStreamSynchronize(Handle stream) {
  ENTRY(NoCapture, ++mock.waits; return drain(streamOf(stream)));
}
int cuThreadExchangeStreamCaptureMode(int* mode) {
  return give(mode, std::exchange(captureMode, *mode));
}

// An event is the stream that it was last recorded on.
int cuEventCreate(Handle* event, unsigned) { ENTRY(Context, *event = new Handle()); }
int cuEventDestroy_v2(Handle event) { ENTRY(Context, delete static_cast<Handle*>(event)); }
int cuEventRecord(Handle event, Handle stream) {
  ENTRY(Context, *static_cast<Handle*>(event) = stream);
}
int cuEventSynchronize(Handle event) {
  ENTRY(Context, return drain(streamOf(*static_cast<Handle*>(event))));
}
int cuStreamWaitEvent(Handle stream, Handle event, unsigned) {
  ENTRY(Context,
        enqueue(stream, [earlier = *static_cast<Handle*>(event)] { drain(streamOf(earlier)); }));
}
int cuEventElapsedTime(float* milliseconds, Handle, Handle) { return give(milliseconds, 250); }
