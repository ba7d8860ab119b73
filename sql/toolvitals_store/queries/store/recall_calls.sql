SELECT * FROM calls FINAL $recalled
