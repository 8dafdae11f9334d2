#pragma once

#include <string>
#include <string_view>

#include "ndk/call.h"

/// Kernels that are made at run time. Link `ndk::compiler`.
namespace ndk {

namespace rt {
class Kernel;
}  // namespace rt

namespace detail {

/// One argument of `Kernel::operator()`, of whatever kind.
struct Passed {
  template <class Value, std::enable_if_t<std::is_constructible_v<Argument, const Value&>, int> = 0>
  Passed(const Value& value) : argument(value) {}
  Passed(DType value) : type(value) {}
  Passed(const Options& value) : options(&value) {}

  std::string_view name;  ///< Empty if it goes by position.
  Argument argument;
  std::optional<DType> type;
  const Options* options = nullptr;
};

}  // namespace detail

/// Passes a parameter, a dummy or a generic's `DType` by name. It refers to both its arguments, so
/// write it in the call.
template <class Value>
detail::Passed named(std::string_view name, const Value& value) {
  detail::Passed passed(value);
  passed.name = name;
  return passed;
}

/// The outputs that a call allocated. A wrong name, type or rank is an `ArgumentError`.
class Results {
 public:
  template <class T, int Rank>
  Array<T, Rank> get(std::string_view name) const {
    return find(name).as<T, Rank>();
  }

  /// The only one.
  template <class T, int Rank>
  operator Array<T, Rank>() const {
    return only().as<T, Rank>();
  }

 private:
  friend class Kernel;
  const detail::Result& find(std::string_view name) const;
  const detail::Result& only() const;

  std::vector<std::string> names_;
  std::vector<detail::Result> results_;
};

/// Each variant is compiled at the first call that needs it. Copies share those, and threads may
/// share a kernel.
class Kernel {
 public:
  /// Takes views and numbers for the inputs and then for any outputs, in the signature's order;
  /// `named` values; and `Options`.
  template <class... Arguments>
  Results operator()(const Arguments&... arguments) const {
    return call({detail::Passed(arguments)...});
  }

  /// What the compiler warned of when it checked the source. Empty if nothing.
  const std::string& warnings() const { return warnings_; }

 private:
  friend Kernel compile(std::string_view source, std::string_view name);
  Kernel(std::shared_ptr<const rt::Kernel> kernel, std::string warnings)
      : kernel_(std::move(kernel)), warnings_(std::move(warnings)) {}
  Results call(std::initializer_list<detail::Passed> passed) const;

  std::shared_ptr<const rt::Kernel> kernel_;
  std::string warnings_;
};

/// Checks `source` and gives its kernel; `name` picks one of several. Throws `CompileError`.
Kernel compile(std::string_view source, std::string_view name = {});

}  // namespace ndk
