// forward FILE SOCKET: maps an atlas, reads it where it lies, and sends it on.
#include "atlas.hpp"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: forward FILE SOCKET\n", stderr);
    return 2;
  }
  const hpvm::Snapshot<Atlas> mapped = or_exit(hpvm::map<Atlas>(argv[1]));
  std::printf("forwarding %zu cities\n", mapped.view()->cities.size());

  const int peer = socket(AF_UNIX, SOCK_STREAM, 0);
  const sockaddr_un address = address_of(argv[2]);
  if (connect(peer, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    std::perror(argv[2]);
    return 1;
  }
  or_exit(hpvm::send(peer, mapped));
}
