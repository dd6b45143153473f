// Fills "On this page". It stands in for bootstrap-toc, which is not on npm.
window.Toc = {
  init({ $nav, $scope }) {
    const list = $('<ul class="nav navbar-nav">').appendTo($nav);
    $scope.filter("h2[id]").each(function () {
      const link = $('<a class="nav-link">').attr("href", `#${this.id}`).text(this.textContent);
      $("<li>").append(link).appendTo(list);
    });
  },
};
