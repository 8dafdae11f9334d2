#include "compiler/sema/broadcast_dims.h"

#include "compiler/sema/kernel_lowering.h"
#include "compiler/sema/queries.h"

namespace ndk::sema {

using syntax::ExprKind;
using syntax::Variable;

std::vector<BroadcastDim> broadcastDimsOf(Unit& unit, const syntax::Kernel& kernel,
                                          const Interface& interface) {
  const auto isOpen = [](const Variable& input) {
    return std::ranges::any_of(input.shape, isSlice);
  };
  if (std::ranges::none_of(kernel.inputs, isOpen)) return {};
  if (unit.signatures.emplace(&kernel, std::nullopt).second) {
    KernelInfo info = checkKernel(unit, kernel);
    if (unit.reporter.errorCount() == 0) unit.signatures[&kernel] = std::move(info.signature);
  }
  const std::optional<rt::Signature>& signature = unit.signatures[&kernel];
  std::vector<BroadcastDim> found;
  for (std::size_t k = 0; signature && k < kernel.inputs.size(); ++k) {
    const std::vector<rt::Dim>& dims = signature->parameters[k].dims;
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      if (dims[dim].kind != rt::Dim::Kind::Broadcast) continue;
      const auto axis = std::ranges::find(signature->axes, dims[dim].size, &rt::Axis::end);
      const Node* extent = interface.axes[axis - signature->axes.begin()]->extent;
      found.push_back({k, dim, extent->kind == ExprKind::Range ? extent->operands[1] : extent});
    }
  }
  return found;
}

}  // namespace ndk::sema
