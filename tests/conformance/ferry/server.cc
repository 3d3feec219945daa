// ferry_server COMMAND...: serves a flat store from memory on 127.0.0.1 while
// the command runs, with "@PORT@" in its words replaced. It gives the command's
// exit status, and names on standard error each file that is left.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <mutex>
#include <thread>

#include "frames.h"
#include "mortise/core.h"

namespace mortise::ferry {
namespace {

using std::to_string;

constexpr size_t kPage = 8;

std::mutex files_mutex;
std::map<std::string, std::string> files;

Message Answer(mortise_code code, Message words = {}) {
  words.insert(words.begin(), to_string(code));
  return words;
}

// The names directly in a directory, with their sizes. A directory's is "-".
std::map<std::string, std::string> EntriesOf(std::string path) {
  if (!path.ends_with('/')) path += '/';
  std::map<std::string, std::string> entries;
  for (auto next = files.lower_bound(path);
       next != files.end() && next->first.starts_with(path); ++next) {
    const std::string name = next->first.substr(path.size());
    const size_t slash = name.find('/');
    entries[name.substr(0, slash)] =
        slash == name.npos ? to_string(next->second.size()) : "-";
  }
  return entries;
}

// One connection. Its handles are the lowest numbers that are free.
class Session {
 public:
  Message Perform(const Message& request) {
    const std::lock_guard lock(files_mutex);
    const std::string& verb = request[0];
    if (request[1].starts_with('/')) return OnPath(verb, request[1], request);
    const auto found = handles_.find(std::stoi(request[1]));
    if (found == handles_.end()) return Answer(MORTISE_FAILED_PRECONDITION);
    if (verb != "close") return OnHandle(verb, found->second, request);
    handles_.erase(found);
    return Answer(MORTISE_OK);
  }

 private:
  struct Opened {
    std::string path;
    std::string content{};  // That of a reader's file, or of a draft.
    std::map<std::string, std::string> entries{};  // Those not yet given.
  };

  Message Open(Opened opened) {
    int handle = 0;
    while (handles_.contains(handle)) ++handle;
    const size_t size = opened.content.size();
    handles_[handle] = std::move(opened);
    return Answer(MORTISE_OK, {to_string(handle), to_string(size)});
  }

  Message OnPath(const std::string& verb, const std::string& path,
                 const Message& request) {
    const bool exists = files.contains(path);
    if (verb == "draft") return Open({path});
    if (verb == "create" && exists) return Answer(MORTISE_ALREADY_EXISTS);
    if (verb == "create" || verb == "append") {
      files[path] += request[2];
      return Answer(MORTISE_OK);
    }
    if (verb == "list" || (verb == "stat" && !exists)) {
      auto entries = EntriesOf(path);
      if (entries.empty() && path != "/") return Answer(MORTISE_NOT_FOUND);
      if (verb == "stat") return Answer(MORTISE_OK, {"-"});
      return Open({path, "", std::move(entries)});
    }
    if (!exists) return Answer(MORTISE_NOT_FOUND);
    if (verb == "stat") {
      return Answer(MORTISE_OK, {to_string(files[path].size())});
    }
    if (verb == "open") return Open({path, files[path]});
    std::string content = std::move(files.extract(path).mapped());
    if (verb == "rename") files[request[2]] = std::move(content);
    return Answer(MORTISE_OK);
  }

  static Message OnHandle(const std::string& verb, Opened& opened,
                          const Message& request) {
    std::string& content = opened.content;
    Message words;
    if (verb == "read") {
      const size_t offset = std::min(std::stoul(request[2]), content.size());
      words = {content.substr(offset, std::stoul(request[3]))};
    }
    if (verb == "write") content += request[2];
    if (verb == "publish") files[opened.path] = content;
    while (verb == "next" && words.size() < 2 * kPage &&
           !opened.entries.empty()) {
      const auto entry = opened.entries.extract(opened.entries.begin());
      words.insert(words.end(), {entry.key(), entry.mapped()});
    }
    return Answer(MORTISE_OK, std::move(words));
  }

  std::map<int, Opened> handles_;
};

bool ReceiveAll(int socket, std::string& bytes) {
  return recv(socket, bytes.data(), bytes.size(), MSG_WAITALL) ==
         std::ssize(bytes);
}

void Serve(int socket) {
  Session session;
  std::string reply = Frame({"ferry"});
  std::string length(sizeof(Length), '\0');
  while (send(socket, reply.data(), reply.size(), MSG_NOSIGNAL) > 0 &&
         ReceiveAll(socket, length)) {
    std::string body(LengthIn(length), '\0');
    if (!ReceiveAll(socket, body)) break;
    reply = Frame(session.Perform(Parse(body)));
  }
  close(socket);
}

// Gives the port.
int StartServing() {
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* const any = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener, any, size) < 0 || listen(listener, SOMAXCONN) < 0 ||
      getsockname(listener, any, &size) < 0) {
    std::perror("ferry_server");
    _exit(1);
  }
  std::thread([listener] {
    while (true) {
      const int accepted = accept(listener, nullptr, nullptr);
      if (accepted >= 0) std::thread(Serve, accepted).detach();
    }
  }).detach();
  return ntohs(address.sin_port);
}

int RunCommand(Message words, int port) {
  std::vector<char*> argv;
  for (std::string& word : words) {
    constexpr std::string_view kMark = "@PORT@";
    if (const size_t at = word.find(kMark); at != word.npos) {
      word.replace(at, kMark.size(), to_string(port));
    }
    argv.push_back(word.data());
  }
  argv.push_back(nullptr);
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environ) ||
      waitpid(child, &status, 0) < 0) {
    return 127;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace
}  // namespace mortise::ferry

int main(int argc, char** argv) {
  using namespace mortise::ferry;
  const int status = RunCommand({argv + 1, argv + argc}, StartServing());
  const std::lock_guard lock(files_mutex);
  for (const auto& file : files) {
    std::fprintf(stderr, "ferry_server: %s is left\n", file.first.c_str());
  }
  _exit(status);  // The threads are still serving.
}
