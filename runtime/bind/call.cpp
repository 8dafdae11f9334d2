#include "runtime/bind/call.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "runtime/descriptor/message.h"
#include "runtime/device/devices.h"

namespace ndk::rt {
namespace {

constexpr std::array<std::string_view, 4> kTargetNames = {"cuda", "cpu", "interp", "cuda-sim"};

template <class Range, class Name>
int positionOf(const Range& range, std::string_view name, Name nameOfItem) {
  const auto found = std::ranges::find(range, name, nameOfItem);
  return found == range.end() ? -1 : static_cast<int>(found - range.begin());
}

[[noreturn]] void refuseTwoDevices(const Signature& signature, const Call& call, std::size_t a,
                                   std::size_t b) {
  refuse(signature, quoted(signature.parameters[a].name), " is on ", call.arguments[a].array.device,
         " but ", quoted(signature.parameters[b].name), " is on ", call.arguments[b].array.device,
         "; move one of them, or name the device to run on");
}

}  // namespace

Argument defaultOf(const Parameter& parameter) {
  const std::vector<std::uint64_t>& bits = parameter.defaultBits;
  if (bits.empty()) return {};
  const auto real = std::bit_cast<double>(bits[0]), imag = std::bit_cast<double>(bits[1]);
  switch (parameter.defaultType) {
    case DType::Float64: return Argument::of(Number::ofReal(real));
    case DType::Complex128: return Argument::of(Number::ofComplex(real, imag));
    case DType::UInt64: return Argument::of(Number::ofInteger(bits[0]));
    default: return Argument::of(Number::ofInteger(static_cast<std::int64_t>(bits[0])));
  }
}

int findParameter(const Signature& signature, std::string_view name) {
  return positionOf(signature.parameters, name, &Parameter::name);
}

int findDummy(const Signature& signature, std::string_view name) {
  return positionOf(signature.dummies, name, std::identity{});
}

int findGeneric(const Signature& signature, std::string_view name) {
  return positionOf(signature.generics, name, std::identity{});
}

std::string_view nameOf(Target target) { return kTargetNames[static_cast<std::size_t>(target)]; }

DeviceChoice parseDevice(std::string_view name) {
  if (name == "auto") return {whyNoGpu().empty() ? Target::Cuda : Target::Cpu};
  const int target = positionOf(kTargetNames, name, std::identity{});
  if (target >= 0) return {static_cast<Target>(target)};
  constexpr std::string_view kPrefix = "cuda:";
  if (name.starts_with(kPrefix)) {
    const char* end = name.data() + name.size();
    int gpu = -1;
    if (std::from_chars(name.data() + kPrefix.size(), end, gpu).ptr == end && gpu >= 0) {
      return {Target::Cuda, gpu};
    }
  }
  throw ArgumentError(join("there is no device called ", quoted(name),
                           "; the names are auto, cuda, cuda:N, cpu, interp and cuda-sim"));
}

bool decidesPlace(const Parameter& parameter, const Argument& argument) {
  if (argument.kind != Argument::Kind::Array || argument.array.portable) return false;
  return argument.array.device.is_cuda() || !parameter.isScalarInput();
}

Placement place(const Signature& signature, const Call& call) {
  if (call.arguments.size() > signature.parameters.size()) {
    refuse(signature, "it has ", signature.parameters.size(), " parameters, but was given ",
           call.arguments.size(), " arguments");
  }
  const auto deviceAt = [&call](std::size_t i) { return call.arguments[i].array.device; };
  const bool anyGpu = call.target == Target::Cuda && call.gpu < 0;
  std::optional<std::size_t> first;
  std::optional<std::size_t> decider;  // The array whose device the kernel runs on.
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (!decidesPlace(signature.parameters[i], call.arguments[i])) continue;
    if (!first) first = i;
    if (call.target && !(anyGpu && deviceAt(i).is_cuda())) continue;
    if (!decider) decider = i;
    if (deviceAt(i) != deviceAt(*decider)) refuseTwoDevices(signature, call, *decider, i);
  }

  Placement placement;
  if (decider) {
    placement.device = deviceAt(*decider);
  } else if (call.target == Target::Cuda) {
    placement.device = anyGpu ? currentGpu() : Device::cuda(call.gpu);
  }
  placement.target = call.target.value_or(placement.device.is_cuda() ? Target::Cuda : Target::Cpu);
  placement.results = first ? deviceAt(*first) : placement.device;
  return placement;
}

}  // namespace ndk::rt
