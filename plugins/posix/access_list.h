#ifndef MORTISE_PLUGINS_POSIX_ACCESS_LIST_H_
#define MORTISE_PLUGINS_POSIX_ACCESS_LIST_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace mortise::posix {

// The extended attributes in which Linux keeps a file's POSIX ACL, and the one
// that a directory hands down to what is made in it.
inline constexpr char kDefaultAclAttribute[] = "system.posix_acl_default";
inline constexpr char kAclAttribute[] = "system.posix_acl_access";

// Who may do what with a file, in the terms of a POSIX ACL. It is for a file
// that must take another owner or group, and give everyone what they had.
class AccessList {
 public:
  // `attribute` is the value of kAclAttribute, or empty if the file has none.
  AccessList(mode_t mode, std::string_view attribute);

  // These give the former owner or group an entry with the rights that it had.
  void ReplaceOwner(uid_t former);
  void ReplaceGroup(gid_t former, gid_t next);

  // A value for kAclAttribute. Setting it also sets the permission bits.
  std::string Attribute() const;

  // For a volume without ACLs: permission bits that give nobody more than this.
  mode_t NarrowedMode() const;

 private:
  using Key = std::pair<uint16_t, uint32_t>;  // A tag such as ACL_USER; an id.

  // Rights with the mask applied, and no entry for the mask. The order of the
  // keys is the one that the kernel demands.
  std::map<Key, uint16_t> rights_;
};

// The mode for a file that has `mode` and the ACL `attribute`, and must do
// without that ACL. It gives nobody more than they had.
inline mode_t ModeWithoutAcl(mode_t mode, std::string_view attribute) {
  return (mode & 07000) | AccessList(mode, attribute).NarrowedMode();
}

}  // namespace mortise::posix

#endif  // MORTISE_PLUGINS_POSIX_ACCESS_LIST_H_
