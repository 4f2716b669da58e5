// The library as a program uses it. Arguments: export|rows SNAPSHOT FROM [TO]. Prints what it did as JSON.
import { Snapferry, scanRows } from '../dist/index.js';

const [mode, snapshot, from, to] = process.argv.slice(2);
if (mode === 'export') {
  const ferry = await Snapferry.connect();
  console.log(JSON.stringify(await (await ferry.export({ snapshot, from, to })).result()));
  await ferry.close();
} else {
  const counts = { rows: 0, cells: 0 };
  for await (const { cells } of scanRows({ root: from, snapshot })) {
    counts.rows++;
    counts.cells += cells.length;
  }
  console.log(JSON.stringify(counts));
}
