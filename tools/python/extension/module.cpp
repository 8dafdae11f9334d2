#include "ndk/error.h"
#include "runtime/exec/waiting.h"
#include "tools/python/extension/array.h"
#include "tools/python/extension/callable.h"
#include "tools/python/extension/compiled.h"
#include "tools/python/extension/interruptible.h"
#include "tools/python/extension/numpy_api.h"

namespace ndk::python {
namespace {

template <class Texts>
nb::list toList(const Texts& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(toText(text));
  return list;
}

std::string toString(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// Gives the source's kernels and its warnings.
nb::tuple check(nb::bytes file, nb::bytes source, nb::tuple axes, nb::bytes libdevice) {
  driver::Options options{.libdevice = toString(libdevice)};
  for (const nb::handle parallel : axes) options.axes.push_back(parallel.is(Py_True));
  const driver::Module module = [&, name = toString(file), text = toString(source)] {
    const Unlocked unlocked;
    return driver::Module(name, text, options);
  }();
  nb::list kernels;
  for (std::size_t k = 0; k < module.kernelCount(); ++k) kernels.append(Compiled(module, k));
  return nb::make_tuple(kernels, toList(module.takeWarnings()));
}

nb::list inputsOf(const Compiled& compiled) {
  nb::list names;
  for (std::size_t k = 0; k < compiled.inputCount(); ++k) {
    names.append(toText(compiled.signature().parameters[k].name));
  }
  return names;
}

nb::list resultsOf(const Compiled& compiled) {
  nb::list names;
  const rt::Signature& signature = compiled.signature();
  for (const int k : signature.results) names.append(toText(signature.parameters[k].name));
  return names;
}

void defineCompiled(nb::module_& module) {
  nb::class_<Compiled>(module, "Compiled")
      .def_prop_ro("name", [](const Compiled& self) { return toText(self.signature().name); })
      .def_prop_ro("text", [](const Compiled& self) { return toText(self.signature().text); })
      .def_prop_ro("inputs", inputsOf)
      .def_prop_ro("results", resultsOf)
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
  module.def("synchronize", waitForGpus,
             "Wait for every GPU in use, then raise the `BoundsError` of a deferred call that "
             "failed.");
  module.attr("version") = NDK_VERSION;
}
