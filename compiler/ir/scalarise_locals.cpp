#include "compiler/ir/scalarise_locals.h"

#include <fmt/format.h>

#include <map>

#include "compiler/ir/queries.h"

namespace ndk::ir {
namespace {

/// Enough for an 8x8 matrix.
constexpr std::int64_t kMostElements = 64;

/// The place of the element in row-major order, if the indices are constants in range.
std::optional<std::size_t> constantOffset(const Array& array, const Stmt& access) {
  std::int64_t offset = 0;
  for (std::size_t dim = 0; dim < array.shape.size(); ++dim) {
    const std::int64_t index = access.indices[dim].integer().value_or(-1);
    if (index < 0 || index >= *array.shape[dim].integer()) return std::nullopt;
    offset = offset * *array.shape[dim].integer() + index;
  }
  return static_cast<std::size_t>(offset);
}

}  // namespace

bool scalariseLocals(Context& context, std::span<const Array> arrays, Block& body,
                     const std::set<ArrayId>& excluded) {
  std::map<ArrayId, std::vector<Expr>> variables;
  forEachStmt(body, [&](const Stmt& stmt) {
    if (stmt.array == ArrayId::None) return;
    const Array& array = arrays[static_cast<std::size_t>(stmt.array)];
    if (stmt.kind == StmtKind::Allocate && !excluded.contains(stmt.array)) {
      const std::int64_t count = constantBytes(array).value_or(0) / sizeOf(array.type);
      if (count > 0 && count <= kMostElements) variables[stmt.array].resize(count);
    } else if (variables.contains(stmt.array)) {
      const bool isPlain = stmt.kind == StmtKind::Load || stmt.kind == StmtKind::Store;
      if (!isPlain || !constantOffset(array, stmt)) variables.erase(stmt.array);
    }
  });
  if (variables.empty()) return false;
  expandStmts(body, [&](Stmt stmt, Block& out) {
    const auto found = variables.find(stmt.array);
    if (found == variables.end()) return out.push_back(std::move(stmt));
    const Array& array = arrays[static_cast<std::size_t>(stmt.array)];
    std::vector<Expr>& elements = found->second;
    if (stmt.isAccess()) {
      const Expr element = elements[*constantOffset(array, stmt)];
      return out.push_back(stmt.isWrite() ? makeAssign(element, stmt.operands[0])
                                          : makeLet(stmt.results[0], element));
    }
    for (std::size_t k = 0; k < elements.size(); ++k) {
      elements[k] = context.mutableVariable(
          array.shape.empty() ? array.name : fmt::format("{}_{}", array.name, k), array.type);
      out.push_back(makeLet(elements[k], context.integer(0, array.type)));
    }
  });
  return true;
}

}  // namespace ndk::ir
