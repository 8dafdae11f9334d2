#pragma once

#include <stdexcept>

#include "runtime/bind/call.h"
#include "tools/ndkc/host_array.h"
#include "tools/ndkc/literal.h"

namespace ndk::cli {

/// The command line is malformed, whatever the kernel.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Assignment {
  std::string name;
  std::string value;
};

/// Splits each `NAME=VALUE`. Throws `ArgumentError` for a name that has two values.
std::vector<Assignment> parseAssignments(std::span<const std::string> words);

/// Reads the value of `--shape`.
Shape parseShape(const std::string& text);

/// The values that a command line gives a kernel, with files read and literals typed.
class Arguments {
 public:
  /// Throws `ArgumentError`, which names the argument, for a value that cannot be read. Whether
  /// their shapes fit the signature is left to the call. `casts` allows files of other types.
  Arguments(const rt::Signature& signature, std::span<const Assignment> assignments,
            std::optional<Shape> shape, bool casts);

  /// For each parameter, the array that it has been given, if any.
  const std::optional<HostArray>& array(int parameter) const { return arrays_[parameter]; }
  bool isGiven(int parameter) const { return arrays_[parameter] || numbers_[parameter]; }
  void give(int parameter, HostArray array) { arrays_[parameter] = std::move(array); }

  /// It refers to this object, and is valid until that changes.
  rt::Call call();

 private:
  struct PendingLiteral {
    const Assignment* assignment;
    int parameter;
    Literal literal;
  };

  void read(const Assignment& assignment, std::vector<PendingLiteral>& literals);
  void castFile(int parameter, bool isAllowed);
  DType typeFor(int parameter, std::span<const PendingLiteral> literals);

  const rt::Signature& signature_;
  std::vector<std::optional<HostArray>> arrays_;
  std::vector<std::optional<rt::Number>> numbers_;
  std::vector<std::optional<std::int64_t>> dummies_;
  std::vector<std::optional<DType>> generics_;
  std::optional<Shape> shape_;
  std::vector<rt::Argument> arguments_;
};

}  // namespace ndk::cli
