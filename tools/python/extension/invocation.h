#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/bind/binding.h"
#include "runtime/bind/call.h"
#include "tools/python/extension/compiled.h"
#include "tools/python/extension/interruptible.h"
#include "tools/python/extension/library.h"
#include "tools/python/extension/xla.h"

namespace ndk::python {

/// Room on the stack for a value for each parameter, of which only those in use are constructed.
template <class T>
class PerParameter {
 public:
  explicit PerParameter(std::size_t count) : count_(count) {
    std::uninitialized_default_construct_n(values_, count);
  }
  PerParameter(const PerParameter&) = delete;
  PerParameter& operator=(const PerParameter&) = delete;
  ~PerParameter() { std::destroy_n(values_, count_); }

  T& operator[](std::size_t index) { return values_[index]; }
  T* begin() { return values_; }
  T* end() { return values_ + count_; }

 private:
  std::size_t count_;
  union {
    T values_[rt::kMaxParameters];
  };
};

/// One call from Python: sorts the arguments, reads the arrays, and serves the runtime.
class Invocation final : private Interruptible {
 public:
  /// Takes the arguments as vectorcall gives them. They must outlive this object.
  Invocation(const Compiled& compiled, const Defaults& defaults, PyObject* const* values,
             std::size_t positional, PyObject* names);

  /// Runs nothing, and gives a null object, if PyTorch's autograd must record the call.
  nb::object run();
  std::string explain();
  /// These two take an `ArrayType` for each array. This gives the shape and the type of every
  /// parameter, after broadcasting.
  nb::object infer();
  PreparedCall prepare();

  /// Throws `ArgumentError` if `value` can never suit `keyword`.
  static void validate(const Compiled& compiled, Keyword keyword, nb::handle value);

 private:
  // Keywords, in keywords.cpp.
  void set(Keyword keyword, nb::handle value);
  void setParameter(int index, nb::handle value);
  void setOutputs();
  void setShape(nb::handle value);
  void setDevice(nb::handle value);

  // Arguments.
  void readArguments();
  void readLiterals();
  rt::Binding sketch();
  void chooseStream();
  DType typeFor(const rt::Parameter& parameter, Operand& operand);
  void readLiteral(std::size_t index);
  void checkStagedOutputs();

  // Around the launch.
  bool joinStreams();
  void finish(bool joined);
  nb::object results();
  Allocation allocate(DType type, rt::Shape shape, Device device);

  void* allocateOutput(int parameter, DType type, rt::Shape shape, Device device) override;
  void* allocateTemporary(std::size_t bytes, Device device) override;

  const Compiled& compiled_;
  const rt::Signature& signature_;
  PerParameter<Operand> operands_;
  PerParameter<rt::Argument> arguments_;
  rt::Call call_;
  std::vector<std::optional<std::int64_t>> dummies_;
  std::vector<std::optional<DType>> generics_;
  std::int64_t shape_[kMaxRank];
  nb::handle out_;
  nb::handle stream_;  ///< As `stream=` gave it.

  const Operand* model_ = nullptr;   ///< The array whose kind the results have.
  const Operand* leader_ = nullptr;  ///< The array whose library gave the stream.
  std::optional<Device> gpu_;        ///< The one that the stream belongs to, if arrays tell.
  bool mustWait_ = false;
  bool needsGradient_ = false;
  std::vector<nb::object> temporaries_;
};

}  // namespace ndk::python
