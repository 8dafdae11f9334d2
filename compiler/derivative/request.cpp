#include "compiler/derivative/request.h"

#include <fmt/format.h>

#include <algorithm>

#include "ndk/error.h"

namespace ndk::derivative {
namespace {

std::string unusedName(const rt::Signature& signature, std::string name) {
  while (std::ranges::count(signature.parameters, name, &rt::Parameter::name) != 0 ||
         std::ranges::count(signature.dummies, name) != 0 ||
         std::ranges::count(signature.generics, name) != 0)
    name += '_';
  return name;
}

rt::Dim addDummy(rt::Signature& signature, const std::string& name) {
  signature.sizes.push_back({rt::SizeOp::Dummy, std::ssize(signature.dummies)});
  signature.dummies.push_back(unusedName(signature, name));
  return {rt::Dim::Kind::Exact, static_cast<rt::SizeId>(signature.sizes.size() - 1),
          signature.dummies.back()};
}

/// Names the open dims of `parameter`, so that a seed or a result can be given the same shape.
void nameOpenDims(rt::Signature& signature, rt::Parameter& parameter) {
  for (std::size_t k = 0; k < parameter.dims.size(); ++k) {
    if (parameter.dims[k].kind == rt::Dim::Kind::Any)
      parameter.dims[k] = addDummy(signature, fmt::format("{}_{}", parameter.name, k));
  }
}

std::string textOf(const rt::Signature& signature, rt::Role role) {
  std::vector<std::string> declarations;
  for (const rt::Parameter& parameter : signature.parameters) {
    if (parameter.role != role) continue;
    std::vector<std::string_view> dims(parameter.leading ? 1 : 0, "...");
    for (const rt::Dim& dim : parameter.dims) dims.push_back(dim.text);
    declarations.push_back(fmt::format(
        "{}{} {}",
        parameter.generic < 0 ? nameOf(parameter.type) : signature.generics[parameter.generic],
        dims.empty() ? "" : fmt::format("[{}]", fmt::join(dims, ",")), parameter.name));
  }
  return fmt::format("({})", fmt::join(declarations, ", "));
}

rt::Signature batchedSignatureOf(rt::Signature signature, const std::vector<int>& inputs) {
  signature.name += "_batched";
  const rt::Dim batch = addDummy(signature, "batch");
  for (int k = 0; k < std::ssize(signature.parameters); ++k) {
    rt::Parameter& parameter = signature.parameters[k];
    if (parameter.role == rt::Role::Input && std::ranges::count(inputs, k) == 0) continue;
    if (std::ranges::count(signature.sizes, rt::SizeNode{rt::SizeOp::Scalar, k}) != 0)
      throw ArgumentError(
          fmt::format("`{}` cannot be mapped over, since it gives a size", parameter.name));
    parameter.dims.insert(parameter.dims.begin(), batch);
    parameter.defaultBits.clear();
  }
  return signature;
}

}  // namespace

int inputCountOf(const rt::Signature& signature) {
  return static_cast<int>(std::ranges::count_if(signature.parameters, [](const auto& parameter) {
    return parameter.role == rt::Role::Input || parameter.role == rt::Role::InPlace;
  }));
}

rt::Signature signatureOf(const rt::Signature& original, const Request& request) {
  if (request.mode == Mode::Batch) return batchedSignatureOf(original, request.inputs);
  const bool isForward = request.mode == Mode::Forward;
  rt::Signature signature = original;
  signature.name += isForward ? "_jvp" : "_vjp";
  for (rt::Parameter& parameter : signature.parameters) nameOpenDims(signature, parameter);
  const std::vector<rt::Parameter> models = signature.parameters;
  signature.parameters.resize(inputCountOf(original));
  for (rt::Parameter& input : signature.parameters) input.role = rt::Role::Input;
  const auto add = [&](int model, rt::Role role, const char* suffix) {
    rt::Parameter parameter = models[model];
    parameter.name = unusedName(signature, parameter.name + suffix);
    parameter.role = role;
    parameter.defaultBits.clear();
    parameter.initialised = role == rt::Role::Output;
    signature.parameters.push_back(std::move(parameter));
  };
  for (const int seed : request.seeds())
    add(seed, rt::Role::Input, isForward ? "_tangent" : "_cotangent");
  signature.results.clear();
  for (const int result : request.results()) {
    signature.results.push_back(static_cast<int>(signature.parameters.size()));
    add(result, rt::Role::Output, isForward ? "_tangent" : "_gradient");
  }
  if (signature.parameters.size() > rt::kMaxParameters) {
    throw ArgumentError(fmt::format(
        "`{}` would have {} parameters, past the limit of {}; ask for fewer derivatives at a time",
        signature.name, signature.parameters.size(), rt::kMaxParameters));
  }
  signature.text = fmt::format("{} << [] << {}", textOf(signature, rt::Role::Output),
                               textOf(signature, rt::Role::Input));
  return signature;
}

}  // namespace ndk::derivative
