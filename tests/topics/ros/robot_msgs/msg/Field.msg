uint8 FLOAT32 = 7

string name
uint32 offset
uint8 datatype
