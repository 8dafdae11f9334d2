#include "tools/python/extension/torch_symbols.h"

#include <dlfcn.h>

namespace ndk::python {

template <class Symbol>
bool TorchSymbols::find(Symbol*& symbol, const std::string& name) const {
  symbol = reinterpret_cast<Symbol*>(dlsym(library_, name.c_str()));
  return symbol != nullptr;
}

bool TorchSymbols::load() {
  library_ = dlopen("libtorch_python.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library_ == nullptr) return false;
  for (std::size_t k = 0; k < typeCodes.size(); ++k) {
    const std::string_view type = nameOf(static_cast<DType>(k));
    if (!find(typeCodes[k], "aoti_torch_dtype_" + std::string(type))) return false;
  }
  find(autogradState, "_ZNK3c1010TensorImpl13autograd_metaEv");
  return (find(toDlpack_, "_ZN2at17toDLPackNonOwningERKNS_6TensorEP8DLTensor") ||
          find(toDlpackWithFlag_, "_ZN2at17toDLPackNonOwningERKNS_6TensorEP8DLTensorb")) &&
         find(requiresGrad, "_ZNK3c1010TensorImpl13requires_gradEv") &&
         find(gradIsEnabled, "_ZN3c108GradMode10is_enabledEv") &&
         find(isConj, "_ZN2at6native7is_conjERKNS_6TensorE") &&
         find(isNeg, "_ZN2at6native6is_negERKNS_6TensorE") &&
         find(isInference, "_ZN2at6native12is_inferenceERKNS_6TensorE") &&
         find(bumpVersion, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE") &&
         find(wrap, "_Z16THPVariable_WrapRKN2at10TensorBaseE") &&
         find(storageBytes, "aoti_torch_get_storage_size") &&
         find(storageOffset, "aoti_torch_get_storage_offset") &&
         find(empty, "aoti_torch_empty_strided") &&
         find(destroy, "aoti_torch_delete_tensor_object") &&
         find(cpuCode, "aoti_torch_device_type_cpu") &&
         find(cudaCode, "aoti_torch_device_type_cuda") && findInterceptingKeys();
}

/// Flips each key to see which bit it has, which also proves that `includedKeys` is the right word.
bool TorchSymbols::findInterceptingKeys() {
  bool (*isIncluded)(std::uint16_t key) = nullptr;
  void (*setIncluded)(std::uint16_t key, bool included) = nullptr;
  if (!find(isIncluded, "_ZN3c104impl28tls_is_dispatch_key_includedENS_11DispatchKeyE") ||
      !find(setIncluded, "_ZN3c104impl29tls_set_dispatch_key_includedENS_11DispatchKeyEb") ||
      includedKeys() == nullptr) {
    return false;
  }
  for (const nb::handle number : helper("torch_intercepting_keys")()) {
    const auto key = nb::cast<std::uint16_t>(number);
    const bool included = isIncluded(key);
    setIncluded(key, true);
    const std::uint64_t with = *includedKeys();
    setIncluded(key, false);
    const std::uint64_t bit = with & ~*includedKeys();
    setIncluded(key, included);
    if (bit == 0) return false;
    interceptingKeys_ |= bit;
  }
  return true;
}

const std::uint64_t* TorchSymbols::includedKeys() const {
  // For a thread-local variable, `dlsym` gives the calling thread's.
  static thread_local constinit const std::uint64_t* keys = nullptr;
  if (keys == nullptr) [[unlikely]] {
    find(keys, "_ZN3c104impl26raw_local_dispatch_key_setE");
  }
  return keys;
}

bool TorchSymbols::describe(const Tensor& tensor, DLTensor& contents) const {
  try {
    if (toDlpack_ != nullptr) {
      toDlpack_(tensor, &contents);
    } else {
      toDlpackWithFlag_(tensor, &contents, false);
    }
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace ndk::python
