// The part of `Invocation` for calls whose arrays are only an `ndkernel.ArrayType` each.

#include "runtime/bind/binding.h"
#include "tools/python/extension/invocation.h"

namespace ndk::python {
namespace {

class ArrayTypes final : public Library {
 public:
  void read(Operand& operand) const override {
    const nb::object shape = operand.object.attr("shape"), type = operand.object.attr("dtype");
    operand.setRank(static_cast<std::int64_t>(nb::len(shape)));
    for (int dim = 0; dim < operand.array.rank; ++dim)
      operand.shape[dim] = toInteger(shape[dim], operand.name);
    operand.array.strides = nullptr;
    const std::optional<DType> known = dtypeNamed(viewOf(type));
    if (!known) refuse(operand.name, "is " + std::string(viewOf(type)) + ", which kernels lack");
    operand.array.type = *known;
  }

  Allocation allocate(const Request& /*request*/) const override { return {}; }
};

}  // namespace

rt::Binding Invocation::sketch() {
  static const ArrayTypes library;
  const nb::object arrayType = helper("ArrayType");
  const std::size_t count = signature_.parameters.size();
  for (std::size_t k = 0; k < count; ++k) {
    Operand& operand = operands_[k];
    operand.name = signature_.parameters[k].name;
    if (!operand.object.is_valid() || !operand.object.type().is(arrayType)) continue;
    (operand.library = &library)->read(operand);
    arguments_[k] = rt::Argument::of(operand.array);
  }
  readLiterals();
  return rt::imagine(signature_, call_, {}, 1);
}

nb::object Invocation::infer() {
  nb::list types;
  const rt::Binding binding = sketch();
  for (const rt::Binding::Value& value : binding.values)
    types.append(nb::make_tuple(toTuple(value.shape()), toText(nameOf(value.type))));
  return types;
}

PreparedCall Invocation::prepare() {
  const rt::Binding binding = sketch();
  PreparedCall prepared{.kernel = compiled_.sharedKernel(),
                        .dummies = dummies_,
                        .generics = {binding.generics.begin(), binding.generics.end()},
                        .target = call_.target,
                        .isDeferred = call_.deferred};
  if (call_.shape) prepared.shape.emplace(call_.shape->begin(), call_.shape->end());
  for (std::size_t k = 0; k < binding.values.size(); ++k) {
    const rt::Argument& given = arguments_[k];
    const bool isArray = given.kind == rt::Argument::Kind::Array;
    const rt::Shape shape = isArray ? operands_[k].extents() : binding.values[k].shape();
    prepared.arrays.push_back({binding.values[k].type, {shape.begin(), shape.end()}});
    if (k < compiled_.inputCount())
      prepared.numbers.push_back(isArray ? std::nullopt : std::optional(given.number));
  }
  return prepared;
}

}  // namespace ndk::python
