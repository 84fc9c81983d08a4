const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

function say(key, slots = {}) {
  return data.phrases[key].replace(/\{(\w+)\}/g, (_, slot) => slots[slot]);
}

// Text always goes in as text, never as markup.
function element(tag, className, ...content) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...content);
  return made;
}
