#include "runtime/catalog.h"

#include "absl/strings/ascii.h"
#include "ops/backward.h"
#include "runtime/vendor_op.h"

namespace mortise::host {
namespace {

absl::Status NoSuchOp(std::string_view name) {
  return Error(MORTISE_INVALID_ARGUMENT, "there is no op named ", Quote(name));
}

}  // namespace

bool Catalog::NamesFunction(std::string_view name) {
  return !name.empty() && absl::ascii_islower(name[0]) &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") ==
             std::string_view::npos;
}

absl::StatusOr<const OpDefinition*> Catalog::FindOp(std::string_view name) {
  if (const OpDefinition* own = mortise::FindOp(name)) return own;
  {
    const MutexLock lock(mutex_);
    const auto found = ops_.find(name);
    if (found != ops_.end()) return found->second.get();
  }
  MORTISE_ASSIGN_OR_RETURN(OpDefinition defined, Define(name));
  const auto made = std::make_shared<OpDefinition>(std::move(defined));
  const MutexLock lock(mutex_);
  return ops_.try_emplace(std::string(name), made).first->second.get();
}

absl::StatusOr<OpDefinition> Catalog::Define(std::string_view name) {
  if (name.starts_with(kDeferredPrefix)) {
    const std::string_view rest = name.substr(kDeferredPrefix.size());
    if (rest.starts_with(kDeferredPrefix)) return NoSuchOp(name);
    MORTISE_ASSIGN_OR_RETURN(const OpDefinition* forward, FindOp(rest));
    if (forward->runner == Runner::kCollective) return NoSuchOp(name);
    return DeferredGradient(*forward);
  }
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return NoSuchOp(name);
  MORTISE_ASSIGN_OR_RETURN(const Claim claim,
                           registry_.Find(Family::kOps, name.substr(0, dot)));
  MORTISE_ASSIGN_OR_RETURN(const mortise_ops_table table,
                           claim.plugin->provider->OpsTable(claim.offer->name));
  MORTISE_ASSIGN_OR_RETURN(const auto ops, ReadOps(table));
  for (const mortise_op_definition& op : ops) {
    if (View(op.name) == name.substr(dot + 1)) return ImportOp(name, op);
  }
  return NoSuchOp(name);
}

absl::Status Catalog::AddFunction(
    const std::string& name, const std::shared_ptr<const Program>& program) {
  const MutexLock lock(mutex_);
  if (functions_.try_emplace(name, program).second) return absl::OkStatus();
  return Error(MORTISE_ALREADY_EXISTS, "a function has that name already");
}

void Catalog::RemoveFunction(const std::string& name) {
  const MutexLock lock(mutex_);
  functions_.erase(name);
}

absl::StatusOr<std::shared_ptr<const Program>> Catalog::FindFunction(
    std::string_view name) {
  const MutexLock lock(mutex_);
  const auto found = functions_.find(name);
  if (found != functions_.end()) return found->second.lock();
  return Error(MORTISE_INVALID_ARGUMENT, "there is no function named ",
               Quote(name), "; the names of ops start with a capital");
}

}  // namespace mortise::host
