#include "ndk/compile.h"
#include "runtime/api/convert.h"
#include "runtime/descriptor/message.h"
#include "runtime/exec/kernel.h"

namespace ndk {
namespace {

using rt::quoted;

/// Sorts what a call was passed into parameters, dummies and generics.
struct SortedArguments {
  explicit SortedArguments(const rt::Signature& signature)
      : signature(signature),
        arguments(signature.parameters.size()),
        dummies(signature.dummies.size()),
        generics(signature.generics.size()) {}

  void add(const detail::Passed& passed) {
    if (passed.options) {
      options = *passed.options;
    } else if (passed.type) {
      const int generic = rt::findGeneric(signature, passed.name);
      if (generic < 0)
        refuse(signature, "a type was given, but no generic is named ", quoted(passed.name));
      requireFirst(!generics[generic], passed.name);
      generics[generic] = passed.type;
    } else if (const int dummy = rt::findDummy(signature, passed.name); dummy >= 0) {
      requireFirst(!dummies[dummy], passed.name);
      dummies[dummy] = sizeOf(passed);
    } else {
      const std::size_t p = passed.name.empty() ? nextPosition() : positionOf(passed.name);
      requireFirst(arguments[p].kind == rt::Argument::Kind::Absent, signature.parameters[p].name);
      arguments[p] = api::convert(passed.argument);
    }
  }

  void requireFirst(bool isFirst, std::string_view name) const {
    if (!isFirst) refuse(signature, quoted(name), " was given twice");
  }

  std::int64_t sizeOf(const detail::Passed& passed) const {
    const rt::Argument argument = api::convert(passed.argument);
    const bool isNumber = argument.kind == rt::Argument::Kind::Number;
    const auto bits = isNumber ? rt::convert(argument.number, DType::Int64) : std::nullopt;
    if (!bits) refuse(signature, "the size ", quoted(passed.name), " must be an integer");
    return static_cast<std::int64_t>(bits->real);
  }

  std::size_t nextPosition() {
    while (next < arguments.size() && signature.parameters[next].role == rt::Role::Scratch) ++next;
    if (next == arguments.size()) refuse(signature, "too many arguments for ", signature.text);
    return next++;
  }

  std::size_t positionOf(std::string_view name) const {
    const int p = rt::findParameter(signature, name);
    if (p < 0)
      refuse(signature, "no parameter or size is named ", quoted(name), " in ", signature.text);
    return p;
  }

  const rt::Signature& signature;
  std::vector<rt::Argument> arguments;
  std::vector<std::optional<std::int64_t>> dummies;
  std::vector<std::optional<DType>> generics;
  Options options;
  std::size_t next = 0;
};

}  // namespace

Results Kernel::call(std::initializer_list<detail::Passed> passed) const {
  const rt::Signature& signature = kernel_->signature();
  SortedArguments sorted(signature);
  for (const detail::Passed& one : passed) sorted.add(one);

  Results results;
  for (std::size_t p = 0; p < sorted.arguments.size(); ++p) {
    const rt::Parameter& parameter = signature.parameters[p];
    if (parameter.role == rt::Role::Output &&
        sorted.arguments[p].kind == rt::Argument::Kind::Absent) {
      results.names_.push_back(parameter.name);
    }
  }
  results.results_.resize(results.names_.size());
  api::ResultAllocator allocator(results.results_.data(), sorted.options.stream);

  rt::Call call{sorted.arguments, sorted.dummies, sorted.generics};
  call.caller = &allocator;
  api::applyOptions(sorted.options, signature, true, call);
  kernel_->call(call);
  return results;
}

const detail::Result& Results::find(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  if (found == names_.end()) {
    throw ArgumentError(rt::join("the call allocated no output named ", quoted(name)));
  }
  return results_[found - names_.begin()];
}

const detail::Result& Results::only() const {
  if (results_.size() != 1) {
    throw ArgumentError(rt::join("the call allocated ", results_.size(),
                                 " outputs, not 1; ask for each by name, with get()"));
  }
  return results_.front();
}

}  // namespace ndk
