Stamp stamp
string frame_id
