// save FILE: builds an atlas and stores it.
#include "atlas.hpp"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: save FILE\n", stderr);
    return 2;
  }
  Atlas atlas;
  for (const char* name : {"Bern", "Zurich", "La Chaux-de-Fonds"}) {
    atlas.add(name);
  }
  or_exit(hpvm::save(hpvm_do_snapshot(&atlas), argv[1]));
}
