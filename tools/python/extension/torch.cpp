#include <algorithm>
#include <array>

#include "tools/python/extension/exchange.h"
#include "tools/python/extension/torch_symbols.h"

namespace ndk::python {
namespace {

/// Uses only PyTorch's Python interface, and so works with any version.
class Torch : public Library {
 public:
  void read(Operand& operand) const override {
    const nb::object tensor = nb::borrow(operand.object);
    if (const nb::object reason = helper("torch_obstacle")(tensor); !reason.is_none()) {
      refuse(operand.name, std::string(viewOf(reason)));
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

  nb::object record(const std::string& name) const override {
    if (PyDict_GetItemWithError(profiler_.ptr(), isProfilingName_.ptr()) != Py_True) return {};
    return helper("TorchRecord")(toText(name));
  }

 private:
  nb::handle profiler_ =
      nb::object(nb::module_::import_("torch.autograd.profiler").attr("__dict__")).release();
  nb::handle isProfilingName_ = interned("_is_profiler_enabled");
};

/// Runs no Python code for an ordinary tensor, and leaves every other case to its base.
class QuickTorch final : public Torch {
 public:
  QuickTorch(const DLPackExchangeAPI* exchange, const TorchSymbols& symbols, nb::handle forwardMode)
      : exchange_(exchange), torch_(symbols), forwardMode_(forwardMode.inc_ref()) {}

  void read(Operand& operand) const override {
    const Tensor& tensor = tensorOf(operand.object);
    DLTensor contents;
    const bool mayNeed = mayNeedGradient(tensor);
    if (torch_.isIntercepted() ||
        (mayNeed && (operand.needsGradient == nullptr || mayHaveTangent())) ||
        torch_.isConj(tensor) || torch_.isNeg(tensor) || !torch_.describe(tensor, contents) ||
        !liesInStorage(tensor, contents)) [[unlikely]] {
      return Torch::read(operand);
    }
    if (mayNeed) *operand.needsGradient = true;
    readTensor(contents, operand);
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
    if (count > kMostElements || !request.streamIsCurrent || torch_.isIntercepted() ||
        torch_.empty(std::ssize(request.shape), request.shape.data(), strides.data(),
                     torch_.typeCodes[static_cast<std::size_t>(request.type)](), device,
                     request.device.index(), &made) != 0) {
      return Torch::allocate(request);
    }
    PyObject* wrapped = torch_.wrap(*made);
    torch_.destroy(made);
    nb::object tensor = owned(wrapped);
    DLTensor contents;
    if (!torch_.describe(tensorOf(tensor), contents)) return Torch::allocate(request);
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

  /// A tensor whose storage is missing, or has shrunk, still gives an address.
  bool liesInStorage(const Tensor& tensor, const DLTensor& contents) const {
    std::int64_t bytes = 0;
    std::int64_t first = 0;
    if (torch_.storageBytes(&tensor, &bytes) != 0 || torch_.storageOffset(&tensor, &first) != 0) {
      return false;
    }
    std::int64_t last = first;
    for (int dim = 0; dim < contents.ndim; ++dim) {
      if (contents.shape[dim] == 0) return true;
      last += (contents.shape[dim] - 1) * contents.strides[dim];
    }
    const int size = contents.dtype.bits / 8;
    const auto address = reinterpret_cast<std::uintptr_t>(contents.data) + contents.byte_offset;
    return std::cmp_not_equal(address, first * size) && (last + 1) * size <= bytes;
  }

  const DLPackExchangeAPI* exchange_;
  TorchSymbols torch_;
  nb::handle forwardMode_;  ///< The variables of `torch.autograd.forward_ad`.
  nb::handle levelName_ = interned("_current_level");
  nb::handle noLevel_ = PyLong_FromLong(-1);
};

const DLPackExchangeAPI* exchangeOf(nb::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* table = static_cast<DLPackExchangeAPI*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  const bool usable = table->header.version.major == 1 && table->current_work_stream != nullptr;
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
  TorchSymbols symbols;
  if (exchange == nullptr || nb::cast<bool>(helper("has_own_dispatch")(tensor)) ||
      !hasExpectedLayout(tensor) || !symbols.load()) {
    return plain;
  }
  const nb::object forwardMode = nb::module_::import_("torch.autograd.forward_ad").attr("__dict__");
  static const QuickTorch quick(exchange, symbols, forwardMode);
  return quick;
}

}  // namespace ndk::python
