#include "runner/journal.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace mortise::conformance {

Journal::Journal() : file_(memfd_create("journal", MFD_CLOEXEC)) {
  if (!file_ || fcntl(file_.get(), F_SETFL, O_APPEND) < 0) {
    throw std::system_error(errno, std::generic_category(), "memfd_create");
  }
}

// A note is one line and one write, so that concurrent ones do not mingle.
void Journal::Add(Note::Kind kind,
                  const std::vector<std::string>& fields) const {
  std::string line(1, kind);
  for (const std::string& field : fields) line += "\t" + absl::CEscape(field);
  line += '\n';
  if (write(file_.get(), line.data(), line.size()) < 0) std::perror("journal");
}

std::vector<Note> Journal::Read() const {
  std::string text;
  char block[4096];
  ssize_t count = 0;
  while ((count = pread(file_.get(), block, sizeof block,
                        static_cast<off_t>(text.size()))) > 0) {
    text.append(block, count);
  }
  text.erase(text.rfind('\n') + 1);  // A note that a kill cut short.

  std::vector<Note> notes;
  for (const auto line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    Note note{static_cast<Note::Kind>(line[0]), absl::StrSplit(line, '\t')};
    note.fields.erase(note.fields.begin());
    for (std::string& field : note.fields) absl::CUnescape(field, &field);
    notes.push_back(std::move(note));
  }
  return notes;
}

}  // namespace mortise::conformance
