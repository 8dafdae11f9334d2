#include <algorithm>
#include "compiler/driver/compilation.h"
#include "ndk/error.h"
#include "runtime/exec/waiting.h"
#include "tools/python/extension/array.h"
#include "tools/python/extension/callable.h"
#include "tools/python/extension/compiled.h"
#include "tools/python/extension/interruptible.h"
#include "tools/python/extension/numpy_api.h"
#include "tools/python/extension/xla.h"

namespace ndk::python {
namespace {

template <class Texts>
nb::list toList(const Texts& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(toText(text));
  return list;
}

std::string toString(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

nb::bytes toBytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

/// Gives the source's kernels, its warnings, and its imports in the form that it takes them.
nb::tuple check(nb::bytes file, nb::bytes source, nb::tuple axes, nb::tuple imports) {
  driver::Options options;
  for (const nb::handle parallel : axes) options.axes.push_back(parallel.is(Py_True));
  for (const nb::handle one : imports) {
    const auto field = [&](int k) { return toString(nb::cast<nb::bytes>(one[k])); };
    options.imports.push_back({field(0), field(1), field(2)});
  }
  const driver::Module module = [&, name = toString(file), text = toString(source)] {
    const Unlocked unlocked;
    return driver::Module(name, text, options);
  }();
  nb::list kernels, read;
  for (std::size_t k = 0; k < module.kernelCount(); ++k) kernels.append(Compiled(module, k));
  for (const auto& [path, identity, text] : module.compilation().options().imports)
    read.append(nb::make_tuple(toBytes(path), toBytes(identity), toBytes(text)));
  return nb::make_tuple(kernels, toList(module.takeWarnings()), nb::tuple(read));
}

nb::object toPython(const rt::Number& number) {
  if (number.kind == rt::Number::Kind::Real) return nb::float_(number.real);
  if (number.kind == rt::Number::Kind::Complex)
    return owned(PyComplex_FromDoubles(number.real, number.imag));
  return owned(PyLong_FromString(rt::toString(number.integer).c_str(), nullptr, 10));
}

nb::dict defaultsOf(const Compiled& compiled) {
  nb::dict defaults;
  for (const rt::Parameter& parameter : compiled.signature().parameters) {
    if (parameter.defaultBits.empty()) continue;
    const nb::object value = toPython(rt::defaultOf(parameter).number);
    const bool isBool = parameter.generic < 0 && parameter.type == DType::Bool;
    defaults[toText(parameter.name)] = isBool ? nb::bool_(value) : value;
  }
  return defaults;
}

/// For each: its name, type, dims as written, role, and the size of each dim that has one.
nb::list parametersOf(const Compiled& compiled) {
  constexpr const char* kRoles[] = {"input", "output", "in place", "scratch"};
  const rt::Signature& signature = compiled.signature();
  nb::list parameters;
  for (const rt::Parameter& parameter : signature.parameters) {
    nb::list dims, sizes;
    if (parameter.leading) dims.append("...");
    for (const rt::Dim& dim : parameter.dims) {
      dims.append(toText(dim.text));
      sizes.append(dim.size);
    }
    const std::string_view type =
        parameter.generic < 0 ? nameOf(parameter.type) : signature.generics[parameter.generic];
    parameters.append(nb::make_tuple(toText(parameter.name), toText(type), nb::tuple(dims),
                                     kRoles[static_cast<int>(parameter.role)], nb::tuple(sizes)));
  }
  return parameters;
}

template <class Values, class Convert>
nb::list toList(const Values& values, const Convert& convert) {
  nb::list list;
  for (const auto& value : values) list.append(convert(value));
  return list;
}

nb::list sizesOf(const Compiled& compiled) {
  return toList(compiled.signature().sizes, [](const rt::SizeNode& node) {
    return nb::make_tuple(static_cast<int>(node.op), node.a, node.b, node.c);
  });
}

nb::list axesOf(const Compiled& compiled) {
  return toList(compiled.signature().axes, [](const rt::Axis& axis) {
    return nb::make_tuple(axis.begin, axis.end, axis.step);
  });
}

/// The numbers may come from a stored program, so they are checked.
Compiled derive(const Compiled& original, nb::str mode, nb::tuple inputs, nb::tuple outputs) {
  using enum derivative::Mode;
  derivative::Request request{viewOf(mode) == "jvp"   ? Forward
                              : viewOf(mode) == "vjp" ? Reverse
                                                      : Batch};
  for (const nb::handle input : inputs) request.inputs.push_back(nb::cast<int>(input));
  for (const nb::handle output : outputs) request.outputs.push_back(nb::cast<int>(output));
  const auto isInput = [&](int k) { return k >= 0 && std::cmp_less(k, original.inputCount()); };
  const auto isResult = [&](int k) {
    return std::ranges::count(original.signature().results, k) != 0;
  };
  if (!std::ranges::all_of(request.inputs, isInput) ||
      !std::ranges::all_of(request.outputs, isResult))
    throw ArgumentError("`" + original.signature().name + "` has no such derivative");
  return {original.module(), original.module().compilation().derive(original.index(), request)};
}

void defineCompiled(nb::module_& module) {
  nb::class_<Compiled>(module, "Compiled")
      .def_prop_ro("name", [](const Compiled& self) { return toText(self.signature().name); })
      .def_prop_ro("text", [](const Compiled& self) { return toText(self.signature().text); })
      .def_prop_ro("parameters", parametersOf)
      .def_prop_ro("defaults", defaultsOf)
      .def_prop_ro(
          "results",
          [](const Compiled& self) { return toList(self.signature().results, std::identity()); })
      .def_prop_ro("sizes", sizesOf)
      .def_prop_ro("axes", axesOf)
      .def("derive", derive)
      .def_prop_ro("dummies", [](const Compiled& self) { return toList(self.signature().dummies); })
      .def_prop_ro("generics",
                   [](const Compiled& self) { return toList(self.signature().generics); });
  module.def("check", check);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error&) {
    setPythonError();
  }
}

void waitForGpus() {
  struct : Interruptible {
    void* allocateOutput(int, DType, rt::Shape, Device) override { return nullptr; }
  } caller;
  rt::awaitDefaultStreams(caller);
  const Unlocked unlocked;
  synchronize();
}

}  // namespace
}  // namespace ndk::python

NB_MODULE(_core, module) {
  using namespace ndk::python;
  // Kernels and arrays that a program keeps until it exits are no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  importNumpy();
  findMainThread();
  defineCompiled(module);
  defineCallable(module);
  defineArray(module);
  defineXlaHandlers(module);
  module.def("synchronize", waitForGpus,
             "Wait for every GPU in use, then raise the `BoundsError` of a deferred call that "
             "failed.");
  module.attr("version") = NDK_VERSION;
}
