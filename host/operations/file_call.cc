#include "operations/file_call.h"

#include "operations/file_calls.h"

namespace mortise::host {

bool FileCall::HasItsPaths() const {
  switch (operation.paths) {
    case Operation::Paths::kOne:
      return paths.size() == 1;
    case Operation::Paths::kSourceAndTarget:
      return paths.size() == 2;
    case Operation::Paths::kAnyNumber:
      return true;
  }
  return false;
}

std::span<const std::string_view> FileCall::ChangedPaths() const {
  const std::span<const std::string_view> all(paths.data(), paths.size());
  switch (operation.changes) {
    case Operation::Changes::kNothing:
      return {};
    case Operation::Changes::kLastPath:
      return all.last(1);
    case Operation::Changes::kEveryPath:
      return all;
  }
  return all;
}

std::unique_ptr<FileCall> NewFileCall(std::string_view name) {
  std::unique_ptr<FileCall> call;
  FileCalls::ForEach([&]<typename Call>() {
    if (Call::kOperation.name == name) call = std::make_unique<Call>();
  });
  return call;
}

bool IsOperationName(std::string_view name) {
  for (const HandleOperation& each : kHandleOperations) {
    if (each.operation.name == name) return true;
  }
  for (const Operation* operation : kDeviceOperations) {
    if (operation->name == name) return true;
  }
  return NewFileCall(name) != nullptr;
}

absl::Status CheckClaims(const mortise_fs_table& table, uint64_t claimed) {
  absl::Status first_lack;
  const auto check = [&](const Operation& operation, bool has_slot) {
    if (has_slot || !(claimed & operation.capability)) return;
    first_lack.Update(Error(MORTISE_FAILED_PRECONDITION, "it claims ",
                            CapabilityNames(operation.capability).front(),
                            " but has no ", operation.name, " slot"));
  };
  FileCalls::ForEach([&]<typename Call>() {
    check(Call::kOperation, HasSlot<Call::kSlot>(table));
  });
  for (const HandleOperation& each : kHandleOperations)
    check(each.operation, each.has_slot(table));
  MORTISE_RETURN_IF_ERROR(first_lack);
  return CheckPrerequisites(claimed);
}

}  // namespace mortise::host
