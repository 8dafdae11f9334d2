#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "tools/python/extension/exchange.h"

namespace ndk::python {
namespace {

/// Uses only PyTorch's Python interface, and so works with any version.
class Torch : public Library {
 public:
  void read(Operand& operand) const override {
    const nb::object tensor = nb::borrow(operand.object);
    if (nb::cast<bool>(helper("needs_gradient")(tensor))) {
      refuse(operand.name,
             "requires a gradient, which a kernel does not give; pass `.detach()` of it, call "
             "under `torch.no_grad()`, or wrap the kernel in a `torch.autograd.Function`");
    }
    const bool lazy =
        nb::cast<bool>(tensor.attr("is_conj")()) || nb::cast<bool>(tensor.attr("is_neg")());
    if (lazy && operand.written) {
      refuse(operand.name,
             "is written, but is a conjugated or negated view; pass "
             "`.resolve_conj().resolve_neg()` of it");
    }
    readCapsule(helper("torch_capsule")(tensor), operand);
    // Resolving the view queued a copy on the current stream.
    if (lazy && operand.array.device.is_cuda()) operand.stream = currentStream(operand);
  }

  std::optional<Stream> currentStream(const Operand& operand) const override {
    return toStream(helper("torch_stream")(operand.array.device.index()));
  }

  void markWritten(Operand& operand) const override { helper("bump_version")(operand.object); }

  Allocation allocate(const Request& request) const override {
    const nb::object stream = request.streamIsCurrent
                                  ? nb::none()
                                  : nb::cast(reinterpret_cast<std::uintptr_t>(request.stream));
    nb::object tensor = helper("empty_torch")(toTuple(request.shape), toText(nameOf(request.type)),
                                              toText(request.device.name()), stream);
    void* data = reinterpret_cast<void*>(toInteger(tensor.attr("data_ptr")(), "data_ptr"));
    return {std::move(tensor), data};
  }

  bool lendsTemporaries() const override { return true; }
};

/// An `at::Tensor`: one pointer. A tensor's Python object holds it right after its header.
struct Tensor {
  const void* impl;
};

const Tensor& tensorOf(nb::handle object) {
  return *reinterpret_cast<const Tensor*>(object.ptr() + 1);
}

/// Functions of the libraries that PyTorch has loaded. Asking Python the same questions costs more
/// than a whole launch. A C++ symbol spells its parameters, so a changed function is not found.
struct Symbols {
  bool load() {
    void* library = dlopen("libtorch_python.so", RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return false;
    bool complete = true;
    const auto find = [&]<class Function>(Function*& function, const std::string& name) {
      function = reinterpret_cast<Function*>(dlsym(library, name.c_str()));
      complete = complete && function != nullptr;
    };
    find(requiresGrad, "_ZNK3c1010TensorImpl13requires_gradEv");
    find(gradIsEnabled, "_ZN3c108GradMode10is_enabledEv");
    find(isConj, "_ZN2at6native7is_conjERKNS_6TensorE");
    find(isNeg, "_ZN2at6native6is_negERKNS_6TensorE");
    find(isInference, "_ZN2at6native12is_inferenceERKNS_6TensorE");
    find(bumpVersion, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE");
    find(wrap, "_Z16THPVariable_WrapRKN2at10TensorBaseE");
    find(empty, "aoti_torch_empty_strided");
    find(destroy, "aoti_torch_delete_tensor_object");
    find(cpuCode, "aoti_torch_device_type_cpu");
    find(cudaCode, "aoti_torch_device_type_cuda");
    for (std::size_t k = 0; k < typeCodes.size(); ++k) {
      find(typeCodes[k], "aoti_torch_dtype_" + std::string(nameOf(static_cast<DType>(k))));
    }
    const bool usable = complete;
    find(autogradState, "_ZNK3c1010TensorImpl13autograd_metaEv");
    find(describe, "_ZN2at17toDLPackNonOwningERKNS_6TensorEP8DLTensor");
    return usable;
  }

  bool (*requiresGrad)(const void* impl);
  bool (*gradIsEnabled)();
  const void* (*autogradState)(const void* impl);  ///< May be null.
  bool (*isConj)(const Tensor&);
  bool (*isNeg)(const Tensor&);
  bool (*isInference)(const Tensor&);
  void (*bumpVersion)(const Tensor&);
  void (*describe)(const Tensor&, DLTensor*);  ///< May be null.
  PyObject* (*wrap)(const Tensor&);
  std::int32_t (*empty)(std::int64_t rank, const std::int64_t* shape, const std::int64_t* strides,
                        std::int32_t type, std::int32_t device, std::int32_t index, Tensor** made);
  std::int32_t (*destroy)(Tensor*);
  std::int32_t (*cpuCode)();
  std::int32_t (*cudaCode)();
  std::array<std::int32_t (*)(), 15> typeCodes;
};

/// Runs no Python code for an ordinary tensor, and leaves every other case to its base.
class QuickTorch final : public Torch {
 public:
  QuickTorch(const DLPackExchangeAPI* exchange, const Symbols& symbols, nb::handle forwardMode)
      : exchange_(exchange), torch_(symbols), forwardMode_(forwardMode.inc_ref()) {}

  void read(Operand& operand) const override {
    const Tensor& tensor = tensorOf(operand.object);
    if (mayNeedGradient(tensor) || torch_.isConj(tensor) || torch_.isNeg(tensor)) [[unlikely]] {
      return Torch::read(operand);
    }
    readTensor(view(operand.object), operand);
  }

  std::optional<Stream> currentStream(const Operand& operand) const override {
    Stream stream = nullptr;
    if (exchange_->current_work_stream(kDLCUDA, operand.array.device.index(), &stream) != 0) {
      throw nb::python_error();
    }
    return stream;
  }

  void markWritten(Operand& operand) const override {
    const Tensor& tensor = tensorOf(operand.object);
    if (!torch_.isInference(tensor)) torch_.bumpVersion(tensor);
  }

  Allocation allocate(const Request& request) const override {
    std::array<std::int64_t, kMaxRank> strides;
    std::int64_t count = 1;
    for (std::size_t dim = request.shape.size(); dim-- > 0 && count <= kMostElements;) {
      strides[dim] = count;
      count *= std::clamp<std::int64_t>(request.shape[dim], 1, kMostElements + 1);
    }
    const std::int32_t device = request.device.is_cuda() ? torch_.cudaCode() : torch_.cpuCode();
    Tensor* made = nullptr;
    if (count > kMostElements || !request.streamIsCurrent ||
        torch_.empty(std::ssize(request.shape), request.shape.data(), strides.data(),
                     torch_.typeCodes[static_cast<std::size_t>(request.type)](), device,
                     request.device.index(), &made) != 0) {
      return Torch::allocate(request);
    }
    PyObject* wrapped = torch_.wrap(*made);
    torch_.destroy(made);
    nb::object tensor = owned(wrapped);
    const DLTensor contents = view(tensor);
    return {std::move(tensor), static_cast<std::byte*>(contents.data) + contents.byte_offset};
  }

 private:
  /// The C allocator logs its failures, so what is large enough to fail goes through Python.
  static constexpr std::int64_t kMostElements = 1 << 22;

  /// Most tensors have never met autograd, which is quicker to find out than the rest.
  bool mayNeedGradient(const Tensor& tensor) const {
    if (torch_.autogradState != nullptr && torch_.autogradState(tensor.impl) == nullptr)
      return false;
    return (torch_.requiresGrad(tensor.impl) && torch_.gradIsEnabled()) || mayHaveTangent();
  }

  /// The level is -1 outside `dual_level()`, and Python has one object for each small integer.
  bool mayHaveTangent() const {
    return PyDict_GetItemWithError(forwardMode_.ptr(), levelName_.ptr()) != noLevel_.ptr();
  }

  /// The exchange table calls `describe` too, but spends more than that on counting references.
  DLTensor view(nb::handle tensor) const {
    DLTensor contents;
    try {
      if (torch_.describe != nullptr) {
        torch_.describe(tensorOf(tensor), &contents);
        return contents;
      }
    } catch (const std::exception&) {
      // The table reports the same failure as a Python exception.
    }
    if (exchange_->dltensor_from_py_object_no_sync(tensor.ptr(), &contents) != 0) {
      throw nb::python_error();
    }
    return contents;
  }

  const DLPackExchangeAPI* exchange_;
  Symbols torch_;
  nb::handle forwardMode_;  ///< The variables of `torch.autograd.forward_ad`.
  nb::handle levelName_ = interned("_current_level");
  nb::handle noLevel_ = PyLong_FromLong(-1);
};

const DLPackExchangeAPI* exchangeOf(nb::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* table = static_cast<DLPackExchangeAPI*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  const bool usable = table->header.version.major == 1 &&
                      table->dltensor_from_py_object_no_sync != nullptr &&
                      table->current_work_stream != nullptr;
  return usable ? table : nullptr;
}

bool hasExpectedLayout(nb::handle tensor) {
  const nb::object address = nb::getattr(tensor, "_cdata", nb::none());
  return PyLong_Check(address.ptr()) && PyLong_AsVoidPtr(address.ptr()) == tensorOf(tensor).impl;
}

}  // namespace

const Library& torchLibrary(nb::handle tensor) {
  static const Torch plain;
  const DLPackExchangeAPI* exchange = exchangeOf(tensor.type());
  Symbols symbols;
  if (exchange == nullptr || !hasExpectedLayout(tensor) || !symbols.load()) return plain;
  const nb::object forwardMode = nb::module_::import_("torch.autograd.forward_ad").attr("__dict__");
  static const QuickTorch quick(exchange, symbols, forwardMode);
  return quick;
}

}  // namespace ndk::python
