#include "tools/python/extension/support.h"

#include <unistd.h>

#include "ndk/error.h"

namespace ndk::python {
namespace {

nb::object errorClass(const char* name) {
  return nb::module_::import_("ndkernel._errors").attr(name);
}

void setError(const char* type, std::string_view message) noexcept {
  while (message.ends_with('\n')) message.remove_suffix(1);
  try {
    PyErr_SetObject(errorClass(type).ptr(), toText(message).ptr());
  } catch (nb::python_error& error) {
    error.restore();
  }
}

}  // namespace

nb::handle interned(const char* text) { return owned(PyUnicode_InternFromString(text)).release(); }

nb::object toText(std::string_view bytes) {
  return owned(
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

std::string_view viewOf(nb::handle text) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (data == nullptr) throw nb::python_error();
  return {data, static_cast<std::size_t>(size)};
}

std::string typeNameOf(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

nb::object toTuple(rt::Shape shape) {
  nb::object tuple = owned(PyTuple_New(std::ssize(shape)));
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    PyTuple_SET_ITEM(tuple.ptr(), dim, owned(PyLong_FromLongLong(shape[dim])).release().ptr());
  }
  return tuple;
}

std::int64_t toInteger(nb::handle object, std::string_view name) {
  if (!PyBool_Check(object.ptr())) {
    const std::int64_t value = PyLong_AsLongLong(object.ptr());
    if (value != -1 || PyErr_Occurred() == nullptr) return value;
    PyErr_Clear();
  }
  refuse(name,
         "needs an integer of at most 64 bits, but got " + std::string(viewOf(nb::repr(object))));
}

nb::object helper(const char* name) { return nb::module_::import_("ndkernel._interop").attr(name); }

nb::object loadedModule(const char* name) {
  PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
  return module == nullptr || module == Py_None ? nb::object() : nb::borrow(module);
}

Stream toStream(nb::handle object) {
  const nb::object number =
      PyLong_CheckExact(object.ptr()) ? nb::borrow(object) : helper("stream_handle")(object);
  const std::int64_t handle = toInteger(number, "stream");
  if (handle < 0) refuse("stream", "cannot be negative, but is " + std::to_string(handle));
  return reinterpret_cast<Stream>(handle);
}

std::uintptr_t numberOf(Stream stream) {
  return stream == nullptr ? 1 : reinterpret_cast<std::uintptr_t>(stream);
}

void refuse(std::string_view name, const std::string& reason) {
  throw ArgumentError("`" + std::string(name) + "` " + reason);
}

std::string summaryOf(const nb::python_error& error) {
  const nb::str text(error.value());
  const std::string_view message = viewOf(text);
  return typeNameOf(error.value()) + ": " + std::string(message.substr(0, message.find('\n')));
}

void setPythonError() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const CompileError& error) {
    setError("CompileError", error.what());
  } catch (const ArgumentError& error) {
    setError("ArgumentError", error.what());
  } catch (const BoundsError& error) {
    setError("BoundsError", error.what());
  } catch (const DeviceError& error) {
    setError("DeviceError", error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    setError("Error", error.what());
  }
}

void raiseFrom(nb::python_error& cause, const char* type, const std::string& message) {
  const nb::object error = errorClass(type)(toText(message));
  PyException_SetCause(error.ptr(), cause.value().inc_ref().ptr());
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void warn(const std::string& text) {
  const nb::object category = errorClass("CompileWarning");
  if (PyErr_WarnFormat(category.ptr(), 1, "%U", toText(text).ptr()) < 0) throw nb::python_error();
}

void retakeLock(PyThreadState* state) noexcept {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // Python ends such a thread by unwinding it, which would abort the process at a `noexcept`.
    for (;;) pause();
  }
}

}  // namespace ndk::python
