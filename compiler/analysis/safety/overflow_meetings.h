#pragma once

#include "compiler/analysis/safety/facts.h"
#include "compiler/analysis/safety/model.h"
#include "compiler/support/diagnostics.h"

namespace ndk::safety {

/// Accumulations at which items can meet only if an index overflows, as `y(i * w + k) += x` does
/// with an `int32` k.
struct OverflowMeetings {
  std::set<ir::SiteId> sites;
  ir::Expr ruledOutBy;  ///< A size expression.
};

/// `facts` must have the roles of all axes, and what contends.
OverflowMeetings findOverflowMeetings(Models& models, const Facts& facts, const SourceFile& file);

/// `facts`, in which none of `sites` contends.
Facts withoutContention(Facts facts, const std::set<ir::SiteId>& sites);

}  // namespace ndk::safety
