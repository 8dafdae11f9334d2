// The part of `Invocation` that sorts a call's values by position and keyword.

#include <algorithm>

#include "compiler/support/text.h"
#include "ndk/error.h"
#include "tools/python/extension/invocation.h"

namespace ndk::python {
namespace {

using Kind = Keyword::Kind;

DType toElementType(nb::handle value, std::string_view generic) {
  const nb::object name =
      PyUnicode_Check(value.ptr()) ? nb::borrow(value) : helper("type_name")(value);
  if (const std::optional<DType> type = dtypeNamed(viewOf(name))) return *type;
  refuse(generic, "needs an element type such as \"float32\", but got " +
                      std::string(viewOf(nb::repr(value))));
}

bool isDeferred(nb::handle value) {
  const std::string_view text = PyUnicode_Check(value.ptr()) ? viewOf(value) : "";
  if (text == "deferred" || text == "immediate") return text == "deferred";
  refuse("check", "is \"immediate\" or \"deferred\", not " + std::string(viewOf(nb::repr(value))));
}

}  // namespace

Invocation::Invocation(const Compiled& compiled, const Defaults& defaults, PyObject* const* values,
                       std::size_t positional, PyObject* names)
    : compiled_(compiled),
      signature_(compiled.signature()),
      operands_(signature_.parameters.size()),
      arguments_(signature_.parameters.size()) {
  if (positional > compiled.inputCount()) {
    throw ArgumentError("`" + signature_.name + "` takes " +
                        counted(compiled.inputCount(), "input") + ", but got " +
                        std::to_string(positional) + "; outputs go in `out=`, and sizes by name");
  }
  for (std::size_t k = 0; k < positional; ++k) operands_[k].object = values[k];
  for (const auto& [keyword, value] : defaults) set(keyword, value);
  for (Py_ssize_t k = 0; names != nullptr && k < PyTuple_GET_SIZE(names); ++k) {
    set(compiled.callKeyword(PyTuple_GET_ITEM(names, k)), values[positional + k]);
  }
  if (out_.is_valid()) setOutputs();
}

void Invocation::validate(const Compiled& compiled, Keyword keyword, nb::handle value) {
  // To look for a GPU now would start CUDA.
  if (keyword.kind == Kind::Device && value.equal(nb::str("auto"))) return;
  Invocation(compiled, {}, nullptr, 0, nullptr).set(keyword, value);
}

void Invocation::set(Keyword keyword, nb::handle value) {
  if (keyword.kind == Kind::Parameter) return setParameter(keyword.index, value);
  if (value.is_none()) return;
  switch (keyword.kind) {
    case Kind::Parameter: break;
    case Kind::Dummy:
      dummies_.resize(signature_.dummies.size());
      dummies_[keyword.index] = toInteger(value, signature_.dummies[keyword.index]);
      break;
    case Kind::Generic:
      generics_.resize(signature_.generics.size());
      generics_[keyword.index] = toElementType(value, signature_.generics[keyword.index]);
      break;
    case Kind::Out: out_ = value; break;
    case Kind::Shape: setShape(value); break;
    case Kind::Device: setDevice(value); break;
    case Kind::Stream:
      stream_ = value;
      call_.stream = toStream(value);
      break;
    case Kind::Check: call_.deferred = isDeferred(value); break;
  }
}

void Invocation::setParameter(int index, nb::handle value) {
  const rt::Parameter& parameter = signature_.parameters[index];
  if (value.is_none() && parameter.role == rt::Role::Output) return;
  if (operands_[index].object.is_valid()) refuse(parameter.name, "is given twice");
  operands_[index].object = value;
}

/// `out` holds either every result, or only those that are not in place.
void Invocation::setOutputs() {
  const bool several = PyTuple_Check(out_.ptr());
  const std::size_t count = several ? PyTuple_GET_SIZE(out_.ptr()) : 1;
  const auto isOutput = [&](int k) { return signature_.parameters[k].role == rt::Role::Output; };
  const bool all = count == signature_.results.size();
  if (!all && std::cmp_not_equal(count, std::ranges::count_if(signature_.results, isOutput))) {
    refuse("out", "gives " + counted(count, "array") + ", but `" + signature_.name + "` has " +
                      counted(signature_.results.size(), "output") +
                      "; give a tuple, with None for those to allocate");
  }
  std::size_t next = 0;
  for (const int index : signature_.results) {
    if (!all && !isOutput(index)) continue;
    const nb::handle value = several ? PyTuple_GET_ITEM(out_.ptr(), next++) : out_.ptr();
    if (value.is_none() || (!isOutput(index) && value.is(operands_[index].object))) continue;
    setParameter(index, value);
  }
}

void Invocation::setShape(nb::handle value) {
  std::size_t rank = 0;
  if (PySequence_Size(value.ptr()) < 0) {
    PyErr_Clear();
    shape_[rank++] = toInteger(value, "shape");
  } else {
    for (const nb::handle extent : value) {
      if (rank == kMaxRank) refuse("shape", "has more than " + counted(kMaxRank, "dim"));
      shape_[rank++] = toInteger(extent, "shape");
    }
  }
  call_.shape = rt::Shape(shape_, rank);
}

void Invocation::setDevice(nb::handle value) {
  const rt::DeviceChoice choice = rt::parseDevice(viewOf(nb::str(value)));
  call_.target = choice.target;
  call_.gpu = choice.gpu;
}

}  // namespace ndk::python
