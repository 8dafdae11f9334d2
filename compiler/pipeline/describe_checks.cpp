#include "compiler/pipeline/describe_checks.h"

#include <map>
#include <utility>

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
  const auto withText = [&](SiteId id) -> rt::Site& {
    rt::Site& site = sites[static_cast<std::size_t>(id)];
    const std::uint32_t offset = kernel[id].range.begin;
    site.sourceLine = printable(file.textOf(file.lineAt(offset)).substr(0, 1024));
    if (file.fileAt(offset).range.begin != 0) site.file = printable(file.fileAt(offset).name);
    return site;
  };
  for (const safety::LaunchCheck& check : checks) {
    if (check.array != ArrayId::None) continue;
    rt::Site& site = withText(check.site);
    site.kind = rt::Site::Kind::Shape;
    site.subject = kernel[check.site].isAboutSizes ? printable(kernel[check.site].message)
                                                   : "a size of this array does not fit in 64 bits";
  }
  // Only a site that can fail needs its text.
  anyStmtOrOperator(kernel, [&](const Stmt& stmt) {
    if (!stmt.isAccess() && stmt.kind != StmtKind::Assert) return false;
    rt::Site& site = withText(stmt.site);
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
  std::vector<rt::Site> named =
      std::exchange(variant.sites, sitesOf(kernel, work.facts.launchChecks, work.request.file));
  for (std::size_t k = 0; k < std::min(named.size(), variant.sites.size()); ++k)
    variant.sites[k].axes = std::move(named[k].axes);
  for (const safety::LaunchCheck& check : work.facts.launchChecks) {
    rt::LaunchCheck& described = variant.checks.emplace_back();
    described.site = static_cast<int>(check.site);
    described.holds = work.sizes.add(check.holds);
    for (const Expr index : check.index) described.index.push_back(work.sizes.add(index));
    for (const auto& [axis, value] : check.item) {
      described.axes.push_back(axis.name());
      described.item.push_back(work.sizes.add(value));
    }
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
