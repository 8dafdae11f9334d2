#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "runtime/descriptor/descriptor.h"
#include "runtime/support/array_ref.h"
#include "runtime/support/number.h"

namespace ndk::rt {

/// What is passed for one parameter. A scalar input takes a number or an array of rank 0.
struct Argument {
  enum class Kind : std::uint8_t { Absent, Array, Number };
  Kind kind = Kind::Absent;
  ArrayRef array;
  Number number;

  static Argument of(const ArrayRef& array) { return {Kind::Array, array, {}}; }
  static Argument of(const Number& number) { return {Kind::Number, {}, number}; }
};

/// What a call asks of whoever makes it. Everything is called on the calling thread, and may throw
/// unless it says otherwise.
class Caller {
 public:
  virtual ~Caller() = default;

  /// Row-major memory, aligned to 16 bytes (8 if it is smaller), for a result that was not passed.
  /// The caller keeps it. `device` is where the first array argument lies, or else where the kernel
  /// runs. It is asked for in the order of the parameters, once every check before launch passed.
  virtual void* allocateOutput(int parameter, DType type, Shape shape, Device device) = 0;

  /// GPU memory for use on the call's stream, aligned to 16 bytes, that the caller may free in
  /// stream order once the call has returned. Asked for only when the need is large or the stream
  /// is capturing. Null leaves it to the runtime.
  virtual void* allocateTemporary(std::size_t /*bytes*/, Device /*device*/) { return nullptr; }

  /// These bracket whatever may take long: compiling, waiting for a GPU, all but tiny work on the
  /// host. They do not nest, and nothing is allocated between them. Python drops its lock here.
  virtual void beginWait() noexcept {}
  virtual void endWait() noexcept {}

  /// Asked for just before long work on the host. Once it is set, `poll` must throw.
  virtual const StopFlag* stopFlag() { return nullptr; }
  /// Called several times a second during a wait, except while a launch runs on the host. It ends
  /// the call by throwing; what a GPU has been given by then still runs. It may make other calls.
  virtual void poll() {}
};

/// One call of a kernel. The `find` functions below turn names into positions.
struct Call {
  /// One for each of the signature's parameters. Those past the end are absent.
  std::span<const Argument> arguments;
  /// Given by name, in the signature's order. Those past the end are not given.
  std::span<const std::optional<std::int64_t>> dummies;
  std::span<const std::optional<DType>> generics;
  std::optional<Shape> shape;  ///< The extents of the axes, those of `...` included.

  /// Unset, the kernel runs where its arrays are, which must be one device, and on the CPU if it
  /// has none. Set, arrays that lie elsewhere are copied in and back, and the call waits for that.
  std::optional<Target> target;
  /// For `Target::Cuda`. If negative: the arrays' GPU, or else the thread's current one, or else 0.
  int gpu = -1;
  Stream stream = nullptr;
  /// A failed in-kernel check is thrown by `synchronize()` or a later call, so this one need not
  /// wait. Always so while the stream is capturing.
  bool deferred = false;
  Caller* caller = nullptr;  ///< May be null if every result is passed.
};

/// What `parameter` is when a call leaves it out, which for most is absent.
Argument defaultOf(const Parameter& parameter);

/// The position of a name in the signature, or -1.
int findParameter(const Signature& signature, std::string_view name);
int findDummy(const Signature& signature, std::string_view name);
int findGeneric(const Signature& signature, std::string_view name);

/// What a device name asks for.
struct DeviceChoice {
  Target target = Target::Cpu;
  int gpu = -1;
};

/// Reads `cpu`, `cuda`, `cuda:N`, `interp`, `cuda-sim` or `auto`, the last of which looks for a
/// GPU. Throws `ArgumentError` for any other name.
DeviceChoice parseDevice(std::string_view name);

/// "cuda", "cpu", "interp" or "cuda-sim".
std::string_view nameOf(Target target);

/// Where a call runs.
struct Placement {
  Target target = Target::Cpu;
  Device device;
  Device results;  ///< Where its results are allocated.
};

/// Whether an argument has a say in where a kernel runs.
bool decidesPlace(const Parameter& parameter, const Argument& argument);

/// Throws `ArgumentError` if the arrays leave it in doubt.
Placement place(const Signature& signature, const Call& call);

}  // namespace ndk::rt
