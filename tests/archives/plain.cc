// A program with no device code of its own.
void launch_private();

int main() { launch_private(); }
