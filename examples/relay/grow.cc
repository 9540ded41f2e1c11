// grow SOCKET: receives an atlas from each client, restores it and adds a city.
#include <unistd.h>

#include <algorithm>

#include "atlas.hpp"

// Validation makes the objects sound. What their values mean is still the program's to check.
static std::string shown(const std::shared_ptr<City>& city) {
  std::string name = city ? city->name : "nowhere";
  std::replace_if(
      name.begin(), name.end(), [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return name;
}

static void serve(int client) {
  const auto snapshot = hpvm::receive<Atlas>(client);
  if (!snapshot) {
    std::printf("refused: %s\n", snapshot.error().message());
    return;
  }
  const std::unique_ptr<Atlas> atlas(or_exit(hpvm::restore(*snapshot)));
  atlas->add("Geneva");
  std::printf("roads from %s:", shown(atlas->capital).c_str());
  for (const auto& road : atlas->capital->roads) {
    std::printf(" [%s]", shown(road.lock()).c_str());
  }
  std::puts(atlas->cities["Bern"] == atlas->capital ? ", and it is still shared" : "");
}

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: grow SOCKET\n", stderr);
    return 2;
  }
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  const sockaddr_un address = address_of(argv[1]);
  if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener, 8) != 0) {
    std::perror(argv[1]);
    return 1;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::puts("listening");
  for (int client = 0; (client = accept(listener, nullptr, nullptr)) >= 0; close(client)) {
    serve(client);
  }
}
