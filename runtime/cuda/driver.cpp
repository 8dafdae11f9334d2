#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

#include "runtime/descriptor/message.h"
#include "runtime/device/devices.h"

namespace ndk::rt::cuda {
namespace {

constexpr int kOldestVersion = 12000;
constexpr int kOldestArchitecture = 70;
constexpr const char* kForkAdvice =
    "CUDA cannot be used in a process that was forked after CUDA had started; start child "
    "processes "
    "with the `spawn` method";

std::atomic<bool> forkedChild = false;

std::string versionName(int version) { return join(version / 1000, ".", version % 1000 / 10); }

std::string whyInitFailed(const Driver& driver, int status) {
  switch (status) {
    case kStubLibrary: return "libcuda.so.1 is a toolkit's stub, not the NVIDIA driver";
    case kNoDevice: return "the NVIDIA driver sees no device (is CUDA_VISIBLE_DEVICES hiding it?)";
    case kNotInitialised: return join("the NVIDIA driver did not start. ", kForkAdvice);
    case kDriverMismatch:
    case kCompatUnsupported:
      return "libcuda.so.1 does not match the NVIDIA kernel module; an upgrade may need a reboot";
    default: return "the NVIDIA driver did not start: " + driver.describe(status);
  }
}

/// Fills `driver`, or says why it cannot be used.
std::string open(Driver& driver) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return join("the NVIDIA driver is not installed (", dlerror(), ")");
  const char* missing = nullptr;
#define NDK_LOAD_FUNCTION(member, symbol, parameters)                                 \
  driver.member = reinterpret_cast<decltype(driver.member)>(dlsym(library, #symbol)); \
  if (driver.member == nullptr) missing = #symbol;
  NDK_CUDA_FUNCTIONS(NDK_LOAD_FUNCTION)
#undef NDK_LOAD_FUNCTION

  if (driver.driverGetVersion && driver.driverGetVersion(&driver.version) == 0 &&
      driver.version < kOldestVersion) {
    return join("the NVIDIA driver is too old: it supports CUDA ", versionName(driver.version),
                ", and ", versionName(kOldestVersion), " is needed");
  }
  if (missing) return join("the NVIDIA driver is too old or damaged: it lacks ", missing);
  int status = driver.init(0);
  if (status == 0) status = driver.deviceGetCount(&driver.deviceCount);
  if (status == 0 && driver.deviceCount == 0) status = kNoDevice;
  if (status != 0) return whyInitFailed(driver, status);
  for (; driver.firstUsable < driver.deviceCount; ++driver.firstUsable) {
    if (driver.architectureOf(driver.firstUsable) >= kOldestArchitecture) return "";
  }
  return join("cuda:0 is an sm_", driver.architectureOf(0), ", and sm_", kOldestArchitecture,
              " or later is needed");
}

struct Attempt {
  Driver driver;
  std::string problem = open(driver);
};

/// Never destroyed, so that memory can be freed during exit.
const Attempt& attempt() {
  static std::atomic<const Attempt*> made = nullptr;
  if (made.load(std::memory_order_acquire) == nullptr) {
    pthread_atfork(nullptr, nullptr, [] {
      // A child is cut off too if another thread was still starting the driver.
      const Attempt* parents = made;
      if (parents == nullptr || parents->problem.empty()) forkedChild = true;
    });
    static const auto* const once = new Attempt();
    made = once;
  }
  return *made.load(std::memory_order_acquire);
}

}  // namespace

int Driver::architectureOf(int index) const {
  int device = 0, major = 0, minor = 0;
  deviceGet(&device, index);
  deviceGetAttribute(&major, kCapabilityMajor, device);
  deviceGetAttribute(&minor, kCapabilityMinor, device);
  return 10 * major + minor;
}

std::string Driver::describe(int status) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (getErrorName(status, &name) != 0 || getErrorString(status, &meaning) != 0) {
    return join("CUDA error ", status);
  }
  return join(meaning, " (", name, ")");
}

void Driver::fail(int status, std::string_view action) const {
  throw DeviceError(join("cannot ", action, ": ", describe(status)));
}

bool isForkedChild() { return forkedChild.load(std::memory_order_relaxed); }

const Driver& driver() {
  if (isForkedChild()) throw DeviceError(kForkAdvice);
  if (!attempt().problem.empty()) throw DeviceError("no GPU is available: " + attempt().problem);
  return attempt().driver;
}

}  // namespace ndk::rt::cuda

namespace ndk::rt {

std::string whyNoGpu() {
  return cuda::isForkedChild() ? cuda::kForkAdvice : cuda::attempt().problem;
}

Device currentGpu() {
  const cuda::Driver& driver = cuda::driver();
  cuda::Handle context = nullptr;
  int index = driver.firstUsable;
  if (driver.deviceCount > 1 && driver.ctxGetCurrent(&context) == 0 && context != nullptr) {
    driver.check(driver.ctxGetDevice(&index), "find the current GPU");
    if (driver.architectureOf(index) < cuda::kOldestArchitecture) index = driver.firstUsable;
  }
  return Device::cuda(index);
}

Device gpuOf(const void* address) {
  const cuda::Driver& driver = cuda::driver();
  if (address == nullptr) return currentGpu();
  int index = 0;
  driver.check(driver.pointerGetAttribute(&index, cuda::kPointerDevice, address),
               "find the GPU that an array is on");
  return Device::cuda(index);
}

}  // namespace ndk::rt
