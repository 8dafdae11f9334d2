#include "compiler/pipeline/describe_checks.h"

#include <map>

#include "compiler/analysis/traffic.h"
#include "compiler/ir/user_operators.h"
#include "compiler/support/text.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Counts on from each to the next, since a generated kernel may be all on one line.
std::map<std::uint32_t, SourcePosition> positionsOfSites(const Kernel& kernel,
                                                         const SourceFile& file) {
  std::map<std::uint32_t, SourcePosition> positions;
  for (const Site& site : kernel.sites) positions.try_emplace(site.range.begin);
  std::pair<std::uint32_t, SourcePosition> last{0, {1, 1}};
  for (auto& [offset, position] : positions) {
    const std::string_view between = file.textOf({last.first, offset});
    const bool isSameLine = between.find('\n') == std::string_view::npos;
    position = isSameLine ? last.second : file.positionOf(offset);
    if (isSameLine) position.column += static_cast<int>(countCharacters(between));
    last = {offset, position};
  }
  return positions;
}

std::vector<rt::Site> sitesOf(const Kernel& kernel, std::span<const safety::LaunchCheck> checks,
                              const SourceFile& file) {
  const std::map<std::uint32_t, SourcePosition> positions = positionsOfSites(kernel, file);
  std::vector<rt::Site> sites;
  for (const Site& site : kernel.sites) {
    const SourcePosition position = positions.at(site.range.begin);
    sites.push_back(
        {.kind = rt::Site::Kind::Assertion, .line = position.line, .column = position.column});
  }
  for (const safety::LaunchCheck& check : checks) {
    if (check.array != ArrayId::None) continue;
    rt::Site& site = sites[static_cast<std::size_t>(check.site)];
    site.kind = rt::Site::Kind::Shape;
    site.sourceLine = printable(file.line(site.line).substr(0, 1024));
    site.subject = kernel[check.site].isAboutSizes ? printable(kernel[check.site].message)
                                                   : "a size of this array does not fit in 64 bits";
  }
  // Only a site that can fail needs its text.
  anyStmtOrOperator(kernel, [&](const Stmt& stmt) {
    if (!stmt.isAccess() && stmt.kind != StmtKind::Assert) return false;
    rt::Site& site = sites[static_cast<std::size_t>(stmt.site)];
    site.sourceLine = printable(file.line(site.line).substr(0, 1024));
    site.subject = stmt.isAccess() ? kernel[stmt.array].name : printable(kernel[stmt.site].message);
    site.rank = static_cast<int>(stmt.indices.size());
    if (stmt.isAccess()) site.kind = rt::Site::Kind::Access;
    return false;
  });
  return sites;
}

bool isOpenEnded(const Kernel& kernel) {
  ExprSet data = declaredIn(kernel.body);
  return anyStmtOrOperator(kernel, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::For) return stmt.kind == StmtKind::Loop;
    data.erase(stmt.results[0]);
    return mentionsAny(stmt.operands, data);
  });
}

}  // namespace

void describeChecks(Workspace& work) {
  const Kernel& kernel = work.request.kernel;
  rt::Variant& variant = work.variant;
  variant.sites = sitesOf(kernel, work.facts.launchChecks, work.request.file);
  for (const safety::LaunchCheck& check : work.facts.launchChecks) {
    rt::LaunchCheck& described = variant.checks.emplace_back();
    described.site = static_cast<int>(check.site);
    described.holds = work.sizes.add(check.holds);
    for (const Expr index : check.index) described.index.push_back(work.sizes.add(index));
    if (check.array == ArrayId::None) continue;
    for (const Expr extent : kernel[check.array].shape)
      described.shape.push_back(work.sizes.add(extent));
  }
  variant.isOpenEnded = isOpenEnded(kernel);
  if (variant.target == rt::Target::Interp) return;
  for (std::size_t id = 0; id < work.facts.overwritten.size(); ++id) {
    if (kernel.arrays[id].space != Space::Parameter) break;
    const Expr overwritten = work.facts.overwritten[id];
    variant.overwritten.push_back(overwritten ? work.sizes.add(overwritten) : rt::kNoSize);
  }
}

}  // namespace ndk::middle
