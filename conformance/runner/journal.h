// What a process tells the runner. Notes are appended to a file in memory, so
// they outlive a crash, and any thread or child of the process may add one.

#ifndef MORTISE_CONFORMANCE_RUNNER_JOURNAL_H_
#define MORTISE_CONFORMANCE_RUNNER_JOURNAL_H_

#include <string>
#include <vector>

#include "base/descriptor.h"

namespace mortise::conformance {

struct Note {
  // The comments name the fields.
  enum Kind : char {
    kPassed = 'P',
    kBreach = 'B',      // rule id or "", step, expected, actual
    kSkipped = 'S',     // reason
    kBlame = 'L',       // rule id, step or ""
    kSupport = 'T',     // op, dtype, Support as a number
    kFactorBits = 'F',  // what the device declares
    kCompiler = 'G',    // "present" or ""
    kCompiled = 'N',    // the number of nodes in one graph
    kSaved = 'A',       // what one process of a case passes to another
    kCleaned = 'C',     // The case's folder is gone.
    kError = 'E',       // exit status, message
    kSubject = 'U',     // type, label, address, capabilities, libraries...
    kOwnOp = 'V',       // device, name of a vendor's op, its library
    kPlugin = 'D',      // see NotePlugins
    kDescribed = 'd',   // device, what it says that it is
    kMeasured = 'M',    // see NoteMeasured
    kPublic = 'O',      // the name of an option that is no secret
  };
  Kind kind;
  std::vector<std::string> fields;
};

class Journal {
 public:
  Journal();  // Throws std::system_error.

  void Add(Note::Kind kind, const std::vector<std::string>& fields = {}) const;
  std::vector<Note> Read() const;

 private:
  Descriptor file_;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RUNNER_JOURNAL_H_
