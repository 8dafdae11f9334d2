#include "compiler/driver/definitions.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "ndk/error.h"

namespace ndk::driver {
namespace {

constexpr std::string_view kLeading = "...";

std::optional<std::int64_t> integerFor(std::string_view name, const Definitions& definitions,
                                       Wide least, Wide greatest) {
  const auto found = definitions.find(name);
  if (found == definitions.end()) return std::nullopt;
  const std::string_view text = found->second;
  if (greatest == 1 && (text == "true" || text == "false")) return text == "true";
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least || value > greatest) {
    throw ArgumentError(fmt::format("-D {}={}: `{}` must be an integer from {} to {}", name, text,
                                    name, rt::toString(least), rt::toString(greatest)));
  }
  return value;
}

DType typeFor(const std::string& name, const rt::Signature& signature,
              const Definitions& definitions) {
  const auto found = definitions.find(name);
  if (found == definitions.end()) {
    throw ArgumentError(fmt::format("`{}` is generic in `{}`; choose a type, as in -D {}=float32",
                                    signature.name, name, name));
  }
  if (const std::optional<DType> type = dtypeNamed(found->second)) return *type;
  throw ArgumentError(
      fmt::format("-D {}={}: `{}` must be a type, such as float32", name, found->second, name));
}

int mostLeadingDims(const rt::Signature& signature) {
  std::size_t others = signature.axes.size();
  for (const rt::Parameter& parameter : signature.parameters) {
    if (parameter.leading) others = std::max(others, parameter.dims.size());
  }
  return kMaxRank - static_cast<int>(others);
}

}  // namespace

bool isDefinable(const sema::KernelInfo& kernel, std::string_view name) {
  const rt::Signature& signature = kernel.signature;
  return rt::findGeneric(signature, name) >= 0 || rt::findDummy(signature, name) >= 0 ||
         (name == kLeading && signature.leading) ||
         std::ranges::count(kernel.statics, name, &sema::KernelInfo::Static::name) > 0;
}

Defined::Defined(const sema::KernelInfo& kernel, const Definitions& definitions)
    : arguments_(kernel.signature.parameters.size()) {
  const rt::Signature& signature = kernel.signature;
  sema::Instance instance;
  for (const std::string& name : signature.generics) {
    instance.generics.push_back(typeFor(name, signature, definitions));
    generics_.emplace_back(instance.generics.back());
  }
  for (const std::string& name : signature.dummies) {
    dummies_.push_back(integerFor(name, definitions, 0, maxOf(DType::Int64)));
  }
  for (const auto& [name, leaf] : kernel.statics) {
    std::optional<std::int64_t> value;
    if (leaf.op == rt::SizeOp::Dummy) {
      value = dummies_[leaf.a];
    } else {
      const rt::Parameter& input = signature.parameters[leaf.a];
      const DType type = input.generic < 0 ? input.type : DType::Int64;
      value = integerFor(name, definitions, minOf(type), maxOf(type));
      if (!value && !input.defaultBits.empty())
        value = static_cast<std::int64_t>(input.defaultBits[0]);
      arguments_[leaf.a] = rt::Argument::of(rt::Number::ofInteger(value.value_or(0)));
    }
    if (!value) {
      throw ArgumentError(fmt::format("`{}` is @static in `{}`; give its value, as in -D {}=3",
                                      name, signature.name, name));
    }
    instance.statics.push_back(*value);
  }
  const int most = mostLeadingDims(signature);
  const auto chosen = signature.leading ? integerFor(kLeading, definitions, 0, most) : 0;
  for (int rank = 0; rank <= most; ++rank) {
    instance.leadingRank = rank;
    if (chosen.value_or(rank) == rank) instances_.push_back(instance);
  }
}

rt::Call Defined::call() const {
  return {.arguments = arguments_, .dummies = dummies_, .generics = generics_};
}

}  // namespace ndk::driver
