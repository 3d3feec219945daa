// A run of `mortise mount`, and the system calls that tests make on it.

#ifndef MORTISE_TESTS_FUSE_MOUNTED_H_
#define MORTISE_TESTS_FUSE_MOUNTED_H_

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "stores.h"

namespace mortise {

#define NEEDS_FUSE() \
  NEEDS(access("/dev/fuse", R_OK | W_OK) == 0, "needs the use of /dev/fuse")

// On a temporary folder of its own.
class Mounted {
 public:
  explicit Mounted(const std::string& uri, const Words& flags = {});
  // Expects a clean end, unless the test has called Stop.
  ~Mounted();

  std::string path() const { return scratch_ / "mount"; }
  std::string operator/(std::string_view name) const {
    return Cat(path(), "/", name);
  }
  bool mounted() const;
  std::string log() const { return Get(scratch_ / "log"); }

  // With 0 it only waits. Gives the exit status.
  int Stop(int signal);

  // Runs bash in the folder, expects it to succeed in silence but for its
  // standard output, and gives that.
  std::string Shell(const std::string& script) const;

 private:
  TempDir scratch_;
  pid_t child_;
};

// A store of the local disk, mounted. Children inherit no descriptor.
class LocalMount : public ::testing::Test {
 protected:
  void SetUp() override {
    NEEDS_FUSE();
    Start(store_.path(), {});
  }
  void Start(const std::string& uri, Words flags);
  // The same folder, through a plugin that lacks those capabilities.
  void StartWithout(uint64_t capabilities);
  std::string At(std::string_view name) const { return *mount_ / name; }

  TempDir store_;
  std::optional<Mounted> mount_;
};

// 0 if the call succeeded, or else its errno.
inline int ErrnoAfter(int64_t result) { return result < 0 ? errno : 0; }

// It throws if it cannot.
Descriptor OpenAt(const std::string& path, int flags);
// These give an errno.
int OpenError(const std::string& path, int flags);
int WriteTo(const Descriptor& file, std::string_view bytes);
int Close(Descriptor& file);
// As the close of a copy, which a shell or a child makes.
int CloseCopy(const Descriptor& file);

std::string ReadFrom(const Descriptor& file, off_t offset, size_t size);
// -1 if stat fails.
int64_t SizeAt(const std::string& path);

// Files of many sizes, odd names, and an empty directory.
void PlantTree(const std::string& directory);

}  // namespace mortise

#endif  // MORTISE_TESTS_FUSE_MOUNTED_H_
