const headers = { Authorization: `Bearer ${process.env.API_KEY}` };
const response = await fetch(process.argv[2], { headers });
if (!response.ok) throw new Error(`status ${response.status}`);
process.stdout.write(await response.text());
