#include "compiler/interp/running_totals.h"

#include "compiler/interp/elements.h"

namespace ndk::interp {

using ir::Combine;
using ir::Type;

bool RunningTotals::improves(Combine combine, Type type) {
  return (combine == Combine::Add || combine == Combine::Mul) && isFloat(partOf(type)) &&
         partOf(type) != Type::Float64;
}

void RunningTotals::accumulate(std::byte* address, Type element, Combine combine, Bits operand,
                               Type operandType) {
  const Type wide = doublePrecisionOf(element);
  const auto [entry, isNew] = totals_.try_emplace(address);
  Bits& total = entry->second;
  if (isNew) total = converted(loadElement(address, element), element, wide);
  total = updated(combine, wide, total, converted(operand, operandType, wide));
  storeElement(address, element, converted(total, wide, element));
}

}  // namespace ndk::interp
