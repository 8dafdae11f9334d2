#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <cstdint>

#include "tools/python/extension/support.h"

namespace ndk::python {

/// An `at::Tensor`: one pointer. A tensor's Python object holds it right after its header.
struct Tensor {
  const void* impl;
};

inline const Tensor& tensorOf(nb::handle object) {
  return *reinterpret_cast<const Tensor*>(object.ptr() + 1);
}

/// Functions of the libraries that PyTorch has loaded. Asking Python the same questions costs more
/// than a whole launch. A C++ symbol spells its parameters, so a changed function is not found.
class TorchSymbols {
 public:
  /// False if this version lacks one that is needed.
  bool load();

  /// Whether a tracer, a dispatch mode or a transform of `torch.func` is active in this thread.
  bool isIntercepted() const { return (*includedKeys() & interceptingKeys_) != 0; }

  /// False if PyTorch cannot give the tensor's layout and address.
  bool describe(const Tensor& tensor, DLTensor& contents) const;

  bool (*requiresGrad)(const void* impl);
  bool (*gradIsEnabled)();
  const void* (*autogradState)(const void* impl);  ///< May be null.
  bool (*isConj)(const Tensor&);
  bool (*isNeg)(const Tensor&);
  bool (*isInference)(const Tensor&);
  void (*bumpVersion)(const Tensor&);
  PyObject* (*wrap)(const Tensor&);
  std::int32_t (*storageBytes)(const Tensor*, std::int64_t*);
  std::int32_t (*storageOffset)(const Tensor*, std::int64_t*);
  std::int32_t (*empty)(std::int64_t rank, const std::int64_t* shape, const std::int64_t* strides,
                        std::int32_t type, std::int32_t device, std::int32_t index, Tensor** made);
  std::int32_t (*destroy)(Tensor*);
  std::int32_t (*cpuCode)();
  std::int32_t (*cudaCode)();
  std::array<std::int32_t (*)(), 15> typeCodes;

 private:
  template <class Symbol>
  bool find(Symbol*& symbol, const std::string& name) const;
  bool findInterceptingKeys();
  /// The dispatch keys that PyTorch adds to every operation of this thread, one bit for each.
  const std::uint64_t* includedKeys() const;

  void* library_ = nullptr;
  std::uint64_t interceptingKeys_ = 0;
  // Each version has one of these.
  void (*toDlpack_)(const Tensor&, DLTensor*) = nullptr;
  void (*toDlpackWithFlag_)(const Tensor&, DLTensor*, bool readOnly) = nullptr;
};

}  // namespace ndk::python
